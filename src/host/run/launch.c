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

/* systemd uses these to say which process its sockets, its watchdog and its unit are for. */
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

/* The other end of a pipe must see it close when the command closes it, so kymo keeps no copy. */
static void close_inherited_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    struct rlimit limit;

    for (const struct dirent *entry; folder != NULL && (entry = readdir(folder)) != NULL;) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);

        if (descriptor > STDERR_FILENO && fcntl(descriptor, F_GETFD) == 0)
            close(descriptor);
    }
    if (folder != NULL)
        closedir(folder);
    if (null >= 0) {
        dup2(null, STDIN_FILENO);
        dup2(null, STDOUT_FILENO);
        close(null);
    }
    /* kymo needs a few descriptors for each process that it watches. */
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

/* A fault in kymo still kills it, as the kernel does not let that signal be blocked. */
static void block_signals(struct launch *launch)
{
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &launch->mask_before);
}

/* Returns errno if exec fails. */
static int exec_command(const struct launch *launch, char *const *arguments)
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

bool launch_child(struct launch *launch, char *const *arguments, environment_setter *set_up,
                  void *context, struct diagnostics *diagnostics)
{
    pid_t watcher = getpid();
    /* While SIGCHLD is ignored, the kernel discards the exit status of children. */
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
    int start_pipe[2];
    int error_pipe[2];

    block_signals(launch);
    if (pipe2(start_pipe, O_CLOEXEC) != 0 || pipe2(error_pipe, O_CLOEXEC) != 0 ||
        (launch->pid = fork()) < 0)
        return fail_to_run(launch, arguments[0], errno, diagnostics);
    if (launch->pid == 0) {
        char pid[16];

        snprintf(pid, sizeof pid, "%d", getpid());
        for (size_t i = 0; i < COUNT_OF(pid_variables); i++) {
            if (names_process(pid_variables[i], watcher))
                setenv(pid_variables[i], pid, 1);
        }
        set_up(context, watcher);
        signal(SIGCHLD, on_child);
        close(start_pipe[1]);
        (void)!read(start_pipe[0], pid, 1);

        int error = exec_command(launch, arguments);

        _exit(write(error_pipe[1], &error, sizeof error) < 0);
    }
    close(start_pipe[0]);
    close(error_pipe[1]);
    launch->start_pipe = start_pipe[1];
    launch->error_pipe = error_pipe[0];
    close_inherited_descriptors();
    return true;
}

bool release_child(struct launch *launch, const char *name, struct diagnostics *diagnostics)
{
    int error = 0;

    close(launch->start_pipe);
    (void)!read(launch->error_pipe, &error, sizeof error);
    close(launch->error_pipe);
    return error == 0 || fail_to_run(launch, name, error, diagnostics);
}

/* Like fork, but the child sends no signal when it ends, so a plain wait does not find it. */
static pid_t fork_without_sigchld(void)
{
    return (pid_t)syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
}

/* Like fork, but the new process is an orphan, unless orphans would be given to the command. */
static pid_t fork_detached(void)
{
    int pid_pipe[2];
    int is_subreaper = 0;
    pid_t pid = -1;

    prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper, 0, 0, 0);
    if (getpid() == 1 || is_subreaper)
        return fork_without_sigchld();
    if (pipe2(pid_pipe, O_CLOEXEC) != 0)
        return -1;

    pid_t middle = fork_without_sigchld();

    if (middle == 0 && (pid = fork()) != 0)
        _exit(write(pid_pipe[1], &pid, sizeof pid) < 0);
    close(pid_pipe[1]);
    if (middle > 0) {
        (void)!read(pid_pipe[0], &pid, sizeof pid);
        waitpid(middle, NULL, __WALL);
        errno = EAGAIN;
    }
    close(pid_pipe[0]);
    return pid;
}

bool launch_in_place(struct launch *launch, char *const *arguments, environment_setter *set_up,
                     void *context, struct diagnostics *diagnostics)
{
    block_signals(launch);
    launch->pid = getpid();

    pid_t watcher = fork_detached();

    if (watcher < 0)
        return fail_to_run(launch, arguments[0], errno, diagnostics);
    if (watcher == 0) {
        /* In its own session, it survives a kill of the command's group and can report that. */
        setsid();
        close_inherited_descriptors();
        launch->is_beside = true;
        return true;
    }
    set_up(context, watcher);

    int error = exec_command(launch, arguments);

    kill(watcher, SIGKILL);
    return fail_to_run(launch, arguments[0], error, diagnostics);
}

void launch_alone(struct launch *launch, char *const *arguments, struct diagnostics *diagnostics)
{
    block_signals(launch);
    fail_to_run(launch, arguments[0], exec_command(launch, arguments), diagnostics);
}

void release_signals(const struct launch *launch)
{
    sigset_t mask = launch->mask_before;
    sigset_t all;

    /* A supervisor sends SIGTERM to what is left of a service, which must not stop the report. */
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
    /* kymo must not dump core, as that would overwrite the command's core file. */
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
    take_default_action(WTERMSIG(launch->status));
    return STATUS_OF_SIGNAL + WTERMSIG(launch->status);
}
