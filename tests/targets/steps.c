/*
 * steps STEP...: does what its arguments say, in order. The steps in this file move the rest to
 * another thread, process, stack or module.
 */
#include "steps.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

/* An older C library lacks it. */
#pragma weak _Fork
pid_t _Fork(void); /* NOLINT(readability-redundant-declaration) */

void say(const char *word, long number)
{
    char line[256];
    int size = snprintf(line, sizeof line, "%s %ld\n", word, number);

    if (write(STDOUT_FILENO, line, (size_t)size) != size)
        _exit(3);
}

void fail_at(const char *file, int line)
{
    say("errno", errno);
    say(file, line);
    _exit(2);
}

const char *value_of(const char *step, const char *name)
{
    size_t size = strlen(name);

    if (strncmp(step, name, size) != 0 || (step[size] != '=' && step[size] != '\0'))
        return NULL;
    return step + size + (step[size] == '=');
}

static int status_of(pid_t child)
{
    int status;

    NEED(child > 0 && waitpid(child, &status, 0) == child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

/* NOLINTBEGIN(misc-no-recursion): each step takes the rest. */
static int after_fork(pid_t child, char **rest)
{
    if (child == 0)
        exit(take_steps(rest));
    return status_of(child);
}

static void *run_thread(void *rest)
{
    return (void *)(long)take_steps(rest);
}

static int in_thread(char **rest)
{
    pthread_t thread;
    void *status;

    NEED(pthread_create(&thread, NULL, run_thread, rest) == 0);
    NEED(pthread_join(thread, &status) == 0);
    return (int)(long)status;
}

static int after_vfork(char **command)
{
    /* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork) */
    pid_t child = vfork();

    if (child == 0) {
        execv(command[0], command);
        _exit(127);
    }
    return status_of(child);
}

static int after_spawn(char **command)
{
    pid_t child;

    NEED(posix_spawn(&child, command[0], NULL, NULL, command, environ) == 0);
    return status_of(child);
}

static int in_library(char **rest)
{
    void *library = dlopen(rest[0], RTLD_NOW);
    int (*take)(char **);

    NEED(library != NULL);
    *(void **)&take = dlsym(library, "take_steps");
    return take(rest + 1);
}

/* The first process stays until the daemon has ended, as a service manager's helper would. */
static int as_daemon(char **rest)
{
    int ends[2];

    NEED(pipe(ends) == 0);

    pid_t child = fork();

    if (child == 0) {
        NEED(daemon(1, 1) == 0);
        exit(take_steps(rest));
    }
    NEED(close(ends[1]) == 0 && read(ends[0], &(char){0}, 1) == 0);
    return status_of(child);
}

/* So many children live while the rest is done in one more. */
static int in_crowd(long count, char **rest)
{
    int ends[2];
    int started[2];

    NEED(pipe(ends) == 0 && pipe(started) == 0);
    for (long i = 0; i < count; i++) {
        if (fork() == 0)
            _exit(close(ends[1]) != 0 || write(started[1], "", 1) != 1 ||
                  read(ends[0], &(char){0}, 1) != 0);
    }
    /* Each has then claimed its slot. */
    for (long i = 0; i < count; i++)
        NEED(read(started[0], &(char){0}, 1) == 1);

    int status = after_fork(fork(), rest);

    close(ends[1]);
    while (wait(NULL) > 0)
        count--;
    NEED(count == 0);
    return status;
}

#ifdef __GLIBC__
static char **rest_for_fiber;

static void run_fiber(void)
{
    exit(take_steps(rest_for_fiber));
}

static int in_fiber(char **rest)
{
    static char stack[1 << 18];
    ucontext_t context;

    NEED(getcontext(&context) == 0);
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    rest_for_fiber = rest;
    makecontext(&context, run_fiber, 0);
    return setcontext(&context);
}
#else
#define in_fiber(rest) 2
#endif

int take_steps(char **steps)
{
    while (*steps != NULL && take_step_alone(*steps))
        steps++;
    if (*steps == NULL)
        return 0;

    const char *step = *steps++;

    if (value_of(step, "fork"))
        return after_fork(fork(), steps);
    if (value_of(step, "_Fork"))
        return after_fork(_Fork(), steps);
    if (value_of(step, "thread"))
        return in_thread(steps);
    if (value_of(step, "fiber"))
        return in_fiber(steps);
    if (value_of(step, "daemon"))
        return as_daemon(steps);
    if (value_of(step, "crowd"))
        return in_crowd(strtol(value_of(step, "crowd"), NULL, 10), steps);
    NEED(*steps != NULL);
    if (value_of(step, "dlopen"))
        return in_library(steps);
    if (value_of(step, "vfork"))
        return after_vfork(steps);
    if (value_of(step, "spawn"))
        return after_spawn(steps);
    NEED(value_of(step, "exec") && execv(steps[0], steps) == 0);
    return 2;
}
/* NOLINTEND(misc-no-recursion) */

int main(int count, char **words)
{
    return count > 0 ? take_steps(words + 1) : 2;
}
