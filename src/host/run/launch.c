#include "host/run/launch.h"

#include "host/util/memory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127
#define STATUS_OF_SIGNAL 128

void hold_standard_streams(void)
{
    for (int stream = 0; stream <= STDERR_FILENO; stream++) {
        if (fcntl(stream, F_GETFD) < 0)
            open("/dev/null", O_RDWR | O_CLOEXEC);
    }
}

/* By these, systemd says which process its sockets, its watchdog and its unit are for. */
static const char *const pid_variables[] = {"LISTEN_PID", "WATCHDOG_PID", "SYSTEMD_EXEC_PID"};

static bool names_process(const char *variable, pid_t pid)
{
    const char *value = getenv(variable);

    return value != NULL && strtol(value, NULL, 10) == pid;
}

bool is_under_supervisor(void)
{
    const char *notify = getenv("NOTIFY_SOCKET");

    for (size_t i = 0; i < COUNT_OF(pid_variables); i++) {
        if (names_process(pid_variables[i], getpid()))
            return true;
    }
    return getpid() == 1 || (notify != NULL && notify[0] != '\0');
}

/* Whoever is at the other end of a pipe must see it close when the command closes it. */
static void let_go_of_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    struct rlimit limit;

    for (const struct dirent *entry; folder != NULL && (entry = readdir(folder)) != NULL;) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);

        if (descriptor > STDERR_FILENO && fcntl(descriptor, F_GETFD) == 0)
            close(descriptor);
    }
    if (folder != NULL)
        closedir(folder);
    if (nothing >= 0) {
        dup2(nothing, STDIN_FILENO);
        dup2(nothing, STDOUT_FILENO);
        close(nothing);
    }
    /* Each process that is watched takes a few. */
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

/* A fault of kymo's own kills it all the same. */
static void block_signals(struct launch *launch)
{
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &launch->mask_before);
}

/* Returns only the error. */
static int become_command(const struct launch *launch, char *const *arguments)
{
    sigprocmask(SIG_SETMASK, &launch->mask_before, NULL);
    execvp(arguments[0], arguments);
    return errno;
}

static bool fail_to_run(struct launch *launch, const char *name, int error,
                        struct diagnostics *diagnostics)
{
    launch->status = W_EXITCODE(error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN, 0);
    return fail_with(diagnostics, "cannot run %s: %s", name, strerror(error));
}

bool launch_child(struct launch *launch, char *const *arguments, environment_maker *make,
                  void *context, struct diagnostics *diagnostics)
{
    pid_t watcher = getpid();
    /* While it is ignored, the kernel throws the exit status away. */
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
    int gate[2];
    int failures[2];

    block_signals(launch);
    if (pipe2(gate, O_CLOEXEC) != 0 || pipe2(failures, O_CLOEXEC) != 0 ||
        (launch->pid = fork()) < 0)
        return fail_to_run(launch, arguments[0], errno, diagnostics);
    if (launch->pid == 0) {
        char pid[16];

        snprintf(pid, sizeof pid, "%d", getpid());
        for (size_t i = 0; i < COUNT_OF(pid_variables); i++) {
            if (names_process(pid_variables[i], watcher))
                setenv(pid_variables[i], pid, 1);
        }
        make(context, watcher);
        signal(SIGCHLD, on_child);
        close(gate[1]);
        (void)!read(gate[0], pid, 1);

        int error = become_command(launch, arguments);

        _exit(write(failures[1], &error, sizeof error) < 0);
    }
    close(gate[0]);
    close(failures[1]);
    launch->gate = gate[1];
    launch->failures = failures[0];
    let_go_of_descriptors();
    return true;
}

bool release_child(struct launch *launch, const char *name, struct diagnostics *diagnostics)
{
    int error = 0;

    close(launch->gate);
    (void)!read(launch->failures, &error, sizeof error);
    close(launch->failures);
    return error == 0 || fail_to_run(launch, name, error, diagnostics);
}

/* As fork, but the child sends no signal at its end, and so a plain wait does not find it. */
static pid_t fork_silently(void)
{
    return (pid_t)syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
}

/* As fork, but the new process is an orphan, unless orphans would come back to the command. */
static pid_t fork_apart(void)
{
    int answer[2];
    int is_subreaper = 0;
    pid_t pid = -1;

    prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper, 0, 0, 0);
    if (getpid() == 1 || is_subreaper)
        return fork_silently();
    if (pipe2(answer, O_CLOEXEC) != 0)
        return -1;

    pid_t between = fork_silently();

    if (between == 0 && (pid = fork()) != 0)
        _exit(write(answer[1], &pid, sizeof pid) < 0);
    close(answer[1]);
    if (between > 0) {
        (void)!read(answer[0], &pid, sizeof pid);
        waitpid(between, NULL, __WALL);
        errno = EAGAIN;
    }
    close(answer[0]);
    return pid;
}

bool launch_in_place(struct launch *launch, char *const *arguments, environment_maker *make,
                     void *context, struct diagnostics *diagnostics)
{
    block_signals(launch);
    launch->pid = getpid();

    pid_t watcher = fork_apart();

    if (watcher < 0)
        return fail_to_run(launch, arguments[0], errno, diagnostics);
    if (watcher == 0) {
        /* It then outlives a kill of the command's group, and can tell of that. */
        setsid();
        let_go_of_descriptors();
        launch->is_beside = true;
        return true;
    }
    make(context, watcher);

    int error = become_command(launch, arguments);

    kill(watcher, SIGKILL);
    return fail_to_run(launch, arguments[0], error, diagnostics);
}

void launch_alone(struct launch *launch, char *const *arguments, struct diagnostics *diagnostics)
{
    block_signals(launch);
    fail_to_run(launch, arguments[0], become_command(launch, arguments), diagnostics);
}

void release_signals(const struct launch *launch)
{
    sigset_t mask = launch->mask_before;
    sigset_t all;

    /* A supervisor asks all that is left of a service to end, and then waits for it. */
    if (launch->is_beside)
        return;
    sigfillset(&all);
    while (sigtimedwait(&all, NULL, &(struct timespec){0}) > 0)
        continue;
    /* A report that cannot be shown must not change the exit status. */
    sigaddset(&mask, SIGPIPE);
    sigaddset(&mask, SIGXFSZ);
    sigaddset(&mask, SIGTTOU);
    sigprocmask(SIG_SETMASK, &mask, NULL);
}

void take_default_action(int number)
{
    sighandler_t before = signal(number, SIG_DFL);
    sigset_t one;

    sigemptyset(&one);
    sigaddset(&one, number);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    sigprocmask(SIG_BLOCK, &one, NULL);
    signal(number, before);
}

int end_as_command_did(const struct launch *launch)
{
    if (launch->is_beside)
        return 0;
    if (!WIFSIGNALED(launch->status))
        return WEXITSTATUS(launch->status);
    /* A core of kymo's would take the place of the command's. */
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
    take_default_action(WTERMSIG(launch->status));
    return STATUS_OF_SIGNAL + WTERMSIG(launch->status);
}
