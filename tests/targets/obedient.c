/* A loop that knows nothing of kymo. It does what each letter of its input says, and echoes it. */
#include <poll.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static volatile unsigned long work;

static APART void sleep_a_while(void)
{
    usleep(300000);
    work++;
}

static APART void sleep_briefly(void)
{
    usleep(100000);
    work++;
}

static APART void hang_for_good(void)
{
    for (;;)
        pause();
}

static APART void run_program(char **arguments)
{
    pid_t child;

    if (posix_spawn(&child, arguments[0], NULL, NULL, arguments, environ) != 0)
        exit(1);
}

int main(int count, char **arguments)
{
    char letter;

    while (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, -1) > 0 &&
           read(STDIN_FILENO, &letter, 1) == 1) {
        if (letter == 's')
            sleep_a_while();
        else if (letter == 'b')
            sleep_briefly();
        else if (letter == 'h')
            hang_for_good();
        else if (letter == 'r' && count > 1)
            run_program(arguments + 1);
        /* The child takes the loop over. */
        else if (letter == 'f' && fork() != 0)
            _exit(wait(NULL) < 0);
        if (write(STDOUT_FILENO, &letter, 1) != 1)
            return 1;
    }
    return 0;
}
