/*
 * A server that knows nothing of kymo. It takes orders on standard input, a word and a number on
 * each line, and answers "done RESULT". It prints "signal NUMBER VALUE" for each that it catches.
 */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define FIRST_LISTEN_DESCRIPTOR 3

static struct pollfd waits[] = {{STDIN_FILENO, POLLIN, 0}, {-1, POLLIN, 0}};

static int catch_signals(void)
{
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    waits[1].fd = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);
    return 0;
}

static APART int sleep_a_while(int milliseconds)
{
    return usleep((unsigned)milliseconds * 1000) != 0;
}

static APART int compute_a_while(int milliseconds)
{
    clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000);

    while (clock() < end) {
        for (volatile int i = 0; i < 1000000; i++)
            continue;
    }
    return 0;
}

static APART int write_to_nowhere(void)
{
    static int *volatile nowhere;

    return *nowhere = 1; /* NOLINT(clang-analyzer-core.NullDereference) */
}

/* Counts the children that end well, until there is none. */
static int reap(void)
{
    int count = 0;

    for (int status; wait(&status) > 0;)
        count += status == 0;
    return count;
}

static int spawn(int count)
{
    int ended = 0;

    for (int i = 0; i < count; i++) {
        if (fork() == 0)
            _exit(execl("/bin/true", "true", NULL));
        ended += reap();
    }
    return ended;
}

/* Gives the pid of a grandchild, which ends as an orphan. */
static int leave_orphan(void)
{
    int ends[2];
    pid_t orphan = -1;
    pid_t child = pipe(ends) == 0 ? fork() : -1;

    if (child == 0)
        _exit((orphan = fork()) != 0 && write(ends[1], &orphan, sizeof orphan) < 0);
    if (child > 0 && waitpid(child, NULL, 0) == child)
        (void)!read(ends[0], &orphan, sizeof orphan);
    return orphan;
}

static int names_this_process(const char *variable)
{
    const char *value = getenv(variable);

    return value != NULL && strtol(value, NULL, 10) == getpid();
}

static int greet_and_stop_listening(void)
{
    int client = accept(FIRST_LISTEN_DESCRIPTOR, NULL, NULL);

    return write(client, "hello", 5) != 5 || close(client) || close(FIRST_LISTEN_DESCRIPTOR);
}

static int close_input_and_output(void)
{
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    return pause();
}

#define ORDER(name, action)                                                                        \
    if (strcmp(word, name) == 0)                                                                   \
    return action

static int obey(const char *word, int number)
{
    ORDER("pid", getpid());
    ORDER("catch", catch_signals());
    ORDER("setsid", setsid() < 0);
    ORDER("setpgid", setpgid(0, 0));
    ORDER("raise", raise(number));
    ORDER("signal_parent", kill(getppid(), number));
    ORDER("signal_group", kill(0, number));
    ORDER("sleep", sleep_a_while(number));
    ORDER("compute", compute_a_while(number));
    ORDER("reap", reap());
    ORDER("spawn", spawn(number));
    ORDER("orphan", leave_orphan());
    ORDER("exists", kill(number, 0) == 0);
    ORDER("greet", greet_and_stop_listening());
    ORDER("close", close_input_and_output());
    ORDER("crash", write_to_nowhere());
    ORDER("abort", (abort(), 0));
    ORDER("exit", (exit(number), 0));
    ORDER("_exit", (_exit(number), 0));
    return names_this_process(word);
}

int main(void)
{
    struct signalfd_siginfo details;
    char line[64];

    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setvbuf(stdin, NULL, _IONBF, 0);
    setvbuf(stdout, NULL, _IOLBF, 0);
    while (poll(waits, 2, -1) > 0 || errno == EINTR) {
        while (waits[1].fd >= 0 && read(waits[1].fd, &details, sizeof details) > 0)
            printf("signal %u %d\n", details.ssi_signo, details.ssi_int);
        if (waits[0].revents == 0)
            continue;
        if (fgets(line, sizeof line, stdin) == NULL)
            return 0;

        char *number = line + strcspn(line, " \n");

        *number++ = '\0';
        printf("done %d\n", obey(line, (int)strtol(number, NULL, 10)));
    }
    return 1;
}
