/*
 * Scenarios with children. The parent records 1 before them and 2 after, prints the pid of the last
 * and waits for input. Children record 100.
 */
#include "expect.h"

#include <kymo/kymo.h>

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOBODY 65534
#define THREADS 3u

enum task {
    PARENT = 1,
    CHILD = 100
};

static kymo_executor *loop;
static atomic_bool should_stop;

static void run_task(uintptr_t task, uintptr_t data)
{
    kymo_on_run_begin(loop, task);
    kymo_record(KYMO_USER(0), data);
    kymo_on_run_end(loop, task);
}

static void start(void)
{
    EXPECT(kymo_start(NULL) == 0);
    loop = kymo_executor_open("loop");
    kymo_node_adopt(kymo_node_open("parent"), PARENT);
    kymo_node_adopt(kymo_node_open("child"), CHILD);
    run_task(PARENT, 1);
}

static void wait_for_input(pid_t shown)
{
    printf("%d\n", shown);
    fflush(stdout);
    getchar();
}

static void reap(pid_t child)
{
    int status;

    EXPECT(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static void finish(pid_t child)
{
    reap(child);
    run_task(PARENT, 2);
    wait_for_input(child);
}

/* Does the steps that the text names, and ends. */
static _Noreturn void act(const char *steps)
{
    if (strstr(steps, "setuid"))
        EXPECT(setuid(NOBODY) == 0);
    if (strstr(steps, "name"))
        EXPECT(kymo_node_open("only the child's") != NULL);
    if (strstr(steps, "record"))
        run_task(CHILD, CHILD);
    if (strstr(steps, "stop"))
        kymo_stop();
    if (strstr(steps, "exec"))
        execlp("true", "true", NULL);
    if (strstr(steps, "exit"))
        exit(0);
    _exit(0);
}

static void finish_or_act(pid_t child, const char *steps)
{
    if (child == 0)
        act(steps);
    finish(child);
}

static void with_fork(const char *steps)
{
    start();
    finish_or_act(fork(), steps);
}

static void with_bare_fork(const char *steps)
{
    start();
    finish_or_act(_Fork(), steps);
}

static void with_vfork(const char *steps)
{
    start();

    /* NOLINTNEXTLINE(clang-analyzer-unix.Vfork) */
    pid_t child = vfork();

    if (child == 0)
        act(steps); /* NOLINT(clang-analyzer-unix.Vfork): programs do call more than exec. */
    finish(child);
}

static void with_spawn(const char *command)
{
    pid_t child;

    start();
    EXPECT(system(command) == 0);
    EXPECT(posix_spawnp(&child, command, NULL, NULL, (char *[]){"true", NULL}, environ) == 0);
    finish(child);
}

static void inside_a_run(const char *steps)
{
    start();
    kymo_on_run_begin(loop, PARENT);

    pid_t child = fork();

    kymo_on_run_end(loop, PARENT);
    finish_or_act(child, steps);
}

static void record_in_handler(void)
{
    kymo_node_open("opened by a fork handler");
    run_task(CHILD, CHILD);
}

static void with_earlier_handler(const char *steps)
{
    pthread_atfork(NULL, NULL, record_in_handler);
    with_fork(steps);
}

/* To be run as the first process of a pid namespace, which its child is too. */
static void with_same_pid(const char *steps)
{
    start();
    EXPECT(getpid() == 1 && unshare(CLONE_NEWPID) == 0);
    finish_or_act(fork(), steps);
}

/* Closes every descriptor, and uses the numbers for a file that must stay empty. */
static void as_daemon(const char *path)
{
    struct stat status;

    start();

    int file = open(path, O_RDWR | O_CREAT, 0600);

    EXPECT(file >= 0 && daemon(0, 1) == 0 && clearenv() == 0 && dup2(file, STDERR_FILENO) >= 0);
    closefrom(STDERR_FILENO + 1);
    for (int i = 0; i < 16; i++)
        EXPECT(dup(STDERR_FILENO) >= 0);
    run_task(CHILD, CHILD);
    closefrom(STDERR_FILENO + 1);
    for (int i = 0; i < 16; i++)
        EXPECT(dup(STDERR_FILENO) >= 0);
    run_task(CHILD, CHILD + 1);
    wait_for_input(getpid());
    kymo_stop();
    for (int number = STDERR_FILENO; number <= STDERR_FILENO + 16; number++)
        EXPECT(fstat(number, &status) == 0 && status.st_size == 0);
    puts("intact");
}

static void dropping_root(const char *steps)
{
    start();
    act(steps);
}

/* Records, and takes the lock for names. */
static void *keep_busy(void *executor)
{
    while (!should_stop) {
        kymo_on_run_begin(executor, 7);
        kymo_record(KYMO_USER(1), 7);
        kymo_on_run_end(executor, 7);
        EXPECT(kymo_name_event(KYMO_USER(1), "busy") == 0);
    }
    return NULL;
}

static void *keep_restarting(void *unused)
{
    for (size_t round = 0; !should_stop; round++) {
        kymo_stop();

        int result = kymo_start(&(struct kymo_config){.size = sizeof(struct kymo_config),
                                                      .ring_items = round / 8 == 1 ? 2048 : 0});

        EXPECT(result == 0 || result == -EALREADY);
    }
    return unused;
}

/* The children of restarts may find recording on or off. */
static void among_threads(const char *steps)
{
    bool restarts = strstr(steps, "restart") != NULL;
    pthread_t threads[THREADS];
    pid_t child = 0;

    start();
    for (size_t i = 0; i < THREADS; i++)
        EXPECT(pthread_create(&threads[i], NULL, restarts && i == 0 ? keep_restarting : keep_busy,
                              kymo_executor_open("busy")) == 0);
    for (int round = 0; round < 16; round++) {
        if (child != 0)
            reap(child);
        child = round % 2 == 0 ? fork() : _Fork();
        if (child == 0)
            act(round < 15 ? "name record stop" : steps);
    }
    should_stop = true;
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    finish(child);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"fork", with_fork},
        {"_Fork", with_bare_fork},
        {"vfork", with_vfork},
        {"spawn", with_spawn},
        {"inside_a_run", inside_a_run},
        {"earlier_handler", with_earlier_handler},
        {"same_pid", with_same_pid},
        {"daemon", as_daemon},
        {"dropping_root", dropping_root},
        {"among_threads", among_threads},
        {0},
    };

    return run_scenario(scenarios, argc, argv);
}
