/* Programs that know nothing of kymo, and do things to their own process. Usage: family CASE */
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define NOBODY 65534

static APART void loop_with(void (*handler)(void), int turns)
{
    for (volatile int turn = 0; turn < turns; turn++) {
        poll(NULL, 0, 1);
        if (turn >= 2)
            handler();
    }
}

static void say(const char *line)
{
    puts(line);
    fflush(stdout);
}

static void describe(char **arguments)
{
    struct rlimit limit;
    sigset_t blocked;
    char line[256];

    (void)arguments;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < 32; number++) {
        struct sigaction action;

        sigaction(number, NULL, &action);
        printf("%d %p %d\n", number, (void *)action.sa_handler, sigismember(&blocked, number));
    }
    printf("%p\n", (void *)signal(SIGBUS, SIG_DFL));
    loop_with(abort, 2);
    for (int descriptor = 0; descriptor < 64; descriptor++)
        printf("%d", fcntl(descriptor, F_GETFD) >= 0);
    getrlimit(RLIMIT_NOFILE, &limit);
    printf("\n%ld %d\n", (long)limit.rlim_cur, getpgrp());
    for (char **setting = environ; *setting != NULL; setting++) {
        if (strncmp(*setting, "LD_PRELOAD=", 11) != 0 && strncmp(*setting, "KYMO_RUN=", 9) != 0)
            say(*setting);
    }

    FILE *status = fopen("/proc/self/status", "r");

    while (fgets(line, sizeof line, status) != NULL) {
        if (strncmp(line, "Threads:", 8) == 0)
            printf("threads %ld\n", strtol(line + 8, NULL, 10));
    }
    fclose(status);
}

static void count_signals(char **arguments)
{
    const int numbers[] = {SIGHUP, SIGINT, SIGUSR1, SIGCONT, SIGRTMIN + 1};
    sigset_t wanted;

    (void)arguments;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    sigemptyset(&wanted);
    for (size_t i = 0; i < sizeof numbers / sizeof numbers[0]; i++)
        sigaddset(&wanted, numbers[i]);
    sigprocmask(SIG_BLOCK, &wanted, NULL);
    say("ready");
    for (;;) {
        int number = sigwaitinfo(&wanted, NULL);

        if (number > 0 && (printf("%d\n", number) < 0 || fflush(stdout) != 0))
            return;
    }
}

static void rest(void)
{
    usleep(4000);
}

static void carry_on(char **arguments)
{
    (void)arguments;
    say("ready");
    getchar();
    loop_with(rest, 5);
    if (fork() == 0) {
        loop_with(rest, 5);
        say("forked");
        execlp("echo", "echo", "executed", NULL);
    }
    wait(NULL);
}

static APART void write_to_nowhere(void)
{
    static int *volatile nowhere;

    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    *nowhere = 1; /* NOLINT(clang-analyzer-core.NullDereference) */
}

static void crash(char **arguments)
{
    (void)arguments;
    loop_with(write_to_nowhere, 5);
}

/* As redis's ends. */
static void die_by_default(int number)
{
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    raise(number);
}

static void crash_in_own_handler(char **arguments)
{
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = die_by_default, .sa_flags = SA_NODEFER},
              NULL);
    crash(arguments);
}

static APART void hang_for_good(void)
{
    for (;;)
        pause();
}

static void hang(char **arguments)
{
    (void)arguments;
    loop_with(hang_for_good, 5);
}

static APART void sleep_a_while(void)
{
    usleep(300000);
    printf("%d\n", getpid());
}

static void have_workers(char **arguments)
{
    /* Now, as the other user may not reach it. */
    int program = open(arguments[0], O_RDONLY | O_CLOEXEC);

    for (int worker = 0; worker < 3; worker++) {
        if (fork() != 0)
            continue;
        if (getuid() == 0 &&
            (setgroups(0, NULL) != 0 || setgid(NOBODY) != 0 || setuid(NOBODY) != 0))
            exit(1);
        if (worker == 0)
            fexecve(program, (char *[]){"loops", "sleeps", NULL}, environ);
        loop_with(worker == 1 ? sleep_a_while : write_to_nowhere, 3);
        exit(0);
    }
    while (wait(NULL) > 0)
        continue;
}

/* The child lives as long as kymo does. */
static void leave_a_daemon(char **arguments)
{
    pid_t kymo = getppid();
    int started[2];

    (void)arguments;
    if (pipe(started) != 0)
        return;
    if (fork() == 0) {
        close_range(0, ~0u, 0);
        for (int tries = 0; tries < 6000 && kill(kymo, 0) == 0; tries++)
            usleep(10000);
        _exit(0);
    }
    close(started[1]);
    (void)!read(started[0], &kymo, 1);
}

static void stall_often(char **arguments)
{
    (void)arguments;
    loop_with(rest, 103);
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(char **arguments);
    } cases[] = {{"describes", describe},
                 {"counts_signals", count_signals},
                 {"carries_on", carry_on},
                 {"crashes", crash},
                 {"crashes_in_its_own_handler", crash_in_own_handler},
                 {"hangs", hang},
                 {"has_workers", have_workers},
                 {"leaves_a_daemon", leave_a_daemon},
                 {"stalls_often", stall_often}};

    for (size_t i = 0; count > 1 && i < sizeof cases / sizeof cases[0]; i++) {
        if (strcmp(arguments[1], cases[i].name) == 0) {
            cases[i].run(arguments + 2);
            return 0;
        }
    }
    return 2;
}
