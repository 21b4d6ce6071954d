/*
 * A server whose workers all make their regions at once. It prints a line when they have, and then
 * their pids. All end with the input.
 *
 * Usage: workers COUNT stay|reuse|bare
 *
 *   reuse  The server first gives the numbers of all its descriptors to another file.
 *   bare   The workers come from a system call that runs no fork handler, and record nothing.
 */
#include "expect.h"

#include <kymo/kymo.h>

#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define WORKERS_MAX 256
#define REUSED_END 16

static void reuse_descriptors(void)
{
    for (int number = STDERR_FILENO + 1; number < REUSED_END; number++)
        EXPECT(dup2(STDIN_FILENO, number) == number);
}

static void expect_reused_descriptors(void)
{
    for (int number = STDERR_FILENO + 1; number < REUSED_END; number++)
        EXPECT(fcntl(number, F_GETFD) >= 0);
}

static void wait_for_end_of(int input)
{
    for (char byte; read(input, &byte, 1) > 0;)
        continue;
}

static void record_a_run(void)
{
    kymo_executor *loop = kymo_executor_open("worker");

    kymo_on_run_begin(loop, 1);
    kymo_on_run_end(loop, 1);
}

int main(int argc, char **argv)
{
    EXPECT(argc == 3);

    long count = strtol(argv[1], NULL, 10);
    bool reuses = strcmp(argv[2], "reuse") == 0;
    bool is_bare = strcmp(argv[2], "bare") == 0;
    long workers[WORKERS_MAX];
    int go[2], ready[2], status;

    EXPECT(count <= WORKERS_MAX && kymo_start(NULL) == 0);
    if (reuses)
        reuse_descriptors();
    EXPECT(pipe(go) == 0 && pipe(ready) == 0);
    for (long i = 0; i < count; i++) {
        workers[i] = is_bare ? syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) : fork();
        EXPECT(workers[i] >= 0);
        if (workers[i] != 0)
            continue;
        close(go[1]);
        wait_for_end_of(go[0]);
        if (!is_bare)
            record_a_run();
        if (reuses)
            expect_reused_descriptors();
        close(ready[1]);
        wait_for_end_of(STDIN_FILENO);
        _exit(0);
    }
    close(go[1]);
    close(ready[1]);
    wait_for_end_of(ready[0]);
    puts("ready");
    for (long i = 0; i < count; i++)
        printf("%ld ", workers[i]);
    puts("");
    fflush(stdout);
    while (wait(&status) > 0)
        EXPECT(status == 0);
    kymo_stop();
    if (reuses)
        expect_reused_descriptors();
    return 0;
}
