#include "server_thread.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* The kernel's default ceiling, fs.nr_open. */
#define DESCRIPTORS_MAX (1u << 20)

/*
 * With no descriptor in common, only a signal can reach a thread in poll. The C library keeps this
 * one from programs and sends it to single threads only, so the server can take none of theirs. It
 * stays blocked, and needs no handler.
 */
#define WAKE_SIGNAL 32

void kymo_pause_ns(uint64_t ns)
{
    struct timespec length = {(time_t)(ns / 1000000000u), (long)(ns % 1000000000u)};

    syscall(SYS_nanosleep, &length, NULL);
}

int kymo_spawn_thread(void *(*body)(void *), void *argument)
{
    sigset_t all;
    sigset_t before;
    pthread_t thread;

    /* This spares the C library's own signals, so setuid still reaches the thread. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);

    int error = pthread_create(&thread, NULL, body, argument);

    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error == 0)
        pthread_detach(thread);
    return -error;
}

static bool close_listed(void)
{
    _Alignas(struct dirent64) char entries[4096];
    long size;

    /* In a full table, this makes room for the folder. */
    close(0);

    int folder = open("/proc/thread-self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (folder < 0)
        return false;
    while ((size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0) {
        for (const char *next = entries; next < entries + size;) {
            const char *name = next + offsetof(struct dirent64, d_name);
            int descriptor = (int)strtol(name, NULL, 10);

            if (name[0] != '.' && descriptor != folder)
                close(descriptor);
            next += *(const unsigned short *)(next + offsetof(struct dirent64, d_reclen));
        }
    }
    close(folder);
    return size == 0;
}

static void close_every_number(void)
{
    struct rlimit limit = {.rlim_max = DESCRIPTORS_MAX};

    getrlimit(RLIMIT_NOFILE, &limit);
    for (unsigned number = 0; number < limit.rlim_max && number < DESCRIPTORS_MAX; number++)
        close((int)number);
}

/* Record locks belong to a table, so closing the copies leaves the program's in place. */
int kymo_unshare_descriptors(void)
{
    if (syscall(KYMO_CLOSE_RANGE_CALL, 0u, UINT_MAX, KYMO_CLOSE_RANGE_IN_A_COPY) == 0)
        return 0;
    if (unshare(CLONE_FILES) != 0)
        return -errno;
    if (!close_listed())
        close_every_number();
    return 0;
}

int kymo_open_wakes(void)
{
    const uint64_t signals = UINT64_C(1) << (WAKE_SIGNAL - 1);

    /* Bare calls, since the C library takes this signal out of every set. */
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &signals, NULL, sizeof signals);

    int wakes = (int)syscall(SYS_signalfd4, -1, &signals, sizeof signals, SFD_NONBLOCK);

    /* Whatever is meant for standard output or error must not reach a client. */
    if (wakes < 0 || dup2(wakes, STDOUT_FILENO) < 0 || dup2(wakes, STDERR_FILENO) < 0)
        return -errno;
    return wakes;
}

void kymo_clear_wakes(int wakes)
{
    struct signalfd_siginfo taken;

    while (read(wakes, &taken, sizeof taken) > 0)
        continue;
}

void kymo_wake_thread(pid_t thread)
{
    syscall(SYS_tgkill, getpid(), thread, WAKE_SIGNAL);
}

bool kymo_thread_exists(pid_t thread)
{
    return syscall(SYS_tgkill, getpid(), thread, 0) == 0;
}
