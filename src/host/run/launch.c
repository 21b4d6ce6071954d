#include "host/run/launch.h"

#include "host/source/processes.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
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

/* Whoever is at the other end of a pipe must see it close when the command closes it. */
static void let_go_of_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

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
}

/* Each process that is watched takes a few. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static _Noreturn void become_command(const struct launch *launch, char *const *arguments,
                                     char *const *settings, int failures)
{
    for (; *settings != NULL; settings++)
        putenv(*settings);
    sigprocmask(SIG_SETMASK, &launch->mask_before, NULL);
    execvp(arguments[0], arguments);

    int error = errno;

    (void)!write(failures, &error, sizeof error);
    _exit(error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN);
}

/* Returns the error of fork or exec, or 0. */
static int start_child(struct launch *launch, char *const *arguments, char *const *settings)
{
    /* While it is ignored, the kernel throws the exit status away. */
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
    int failures[2];
    int error = 0;

    if (pipe2(failures, O_CLOEXEC) != 0)
        return errno;
    launch->pid = fork();
    if (launch->pid == 0) {
        signal(SIGCHLD, on_child);
        become_command(launch, arguments, settings, failures[1]);
    }
    if (launch->pid < 0)
        error = errno;
    close(failures[1]);
    if (launch->pid > 0 && read(failures[0], &error, sizeof error) > 0)
        waitpid(launch->pid, &launch->status, 0);
    close(failures[0]);
    return error;
}

bool launch_command(struct launch *launch, char *const *arguments, char *const *settings,
                    struct diagnostics *diagnostics)
{
    sigset_t all;

    *launch = (struct launch){.status = W_EXITCODE(STATUS_CANNOT_RUN, 0)};
    /* A fault of kymo's own kills it all the same. */
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &launch->mask_before);
    launch->signals = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);

    int error = launch->signals >= 0 ? start_child(launch, arguments, settings) : errno;

    if (error != 0)
        return give_up(diagnostics, "cannot run %s: %s", arguments[0], strerror(error));
    let_go_of_descriptors();
    raise_descriptor_limit();
    return true;
}

/* The terminal signals the whole group, and so does a program that calls kill(0). */
static bool was_for_kymo_alone(const struct signalfd_siginfo *taken, family_test *is_family,
                               void *context)
{
    pid_t sender = (pid_t)taken->ssi_pid;

    /* But a hang-up goes to the session's leader, which the command would have been. */
    if (taken->ssi_code == SI_KERNEL)
        return (taken->ssi_signo == SIGHUP || taken->ssi_signo == SIGCONT)
                   ? getsid(0) == getpid()
                   : taken->ssi_signo == SIGALRM;
    return taken->ssi_code <= 0 && sender != getpid() && !is_family(context, sender);
}

static void pass_on(const struct launch *launch, const struct signalfd_siginfo *taken)
{
    union sigval value;

    memcpy(&value, &taken->ssi_ptr, sizeof value);
    if (taken->ssi_code == SI_QUEUE)
        sigqueue(launch->pid, (int)taken->ssi_signo, value);
    else
        kill(launch->pid, (int)taken->ssi_signo);
}

static void take_default_action(int number)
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

void tend_command(struct launch *launch, family_test *is_family, void *context)
{
    struct signalfd_siginfo taken;
    siginfo_t end = {0};

    while (read(launch->signals, &taken, sizeof taken) > 0) {
        int number = (int)taken.ssi_signo;

        if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU || number == SIGCONT)
            launch->stop_signal = number != SIGCONT ? number : 0;
        if (number != SIGCHLD && !launch->has_ended &&
            was_for_kymo_alone(&taken, is_family, context))
            pass_on(launch, &taken);
    }
    /* The shell takes the terminal back only when its own child has stopped. */
    if (launch->stop_signal != 0 && process_status(launch->pid).is_stopped) {
        take_default_action(launch->stop_signal);
        launch->stop_signal = 0;
    }
    /* A stop for ptrace would be told of too, and is the watcher's to take. */
    if (!launch->has_ended &&
        waitid(P_PID, (id_t)launch->pid, &end, WEXITED | WNOHANG | WNOWAIT) == 0 &&
        end.si_pid != 0 && end.si_code != CLD_TRAPPED && end.si_code != CLD_STOPPED)
        launch->has_ended = waitpid(launch->pid, &launch->status, 0) == launch->pid;
}

void release_signals(struct launch *launch)
{
    struct signalfd_siginfo taken;
    sigset_t mask = launch->mask_before;

    while (read(launch->signals, &taken, sizeof taken) > 0)
        continue;
    close(launch->signals);
    /* A report that cannot be shown must not change the exit status. */
    sigaddset(&mask, SIGPIPE);
    sigaddset(&mask, SIGXFSZ);
    sigaddset(&mask, SIGTTOU);
    sigprocmask(SIG_SETMASK, &mask, NULL);
}

int end_as_command_did(const struct launch *launch)
{
    if (!WIFSIGNALED(launch->status))
        return WEXITSTATUS(launch->status);
    /* A core of kymo's would take the place of the command's. */
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
    take_default_action(WTERMSIG(launch->status));
    return STATUS_OF_SIGNAL + WTERMSIG(launch->status);
}
