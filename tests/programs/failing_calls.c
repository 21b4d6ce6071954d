/*
 * Preloaded, this counts the calls of one kind, and makes one of them fail. FAIL_PLAN names a file
 * that holds a `struct plan`. Children and standard error are left alone.
 */
#undef _FORTIFY_SOURCE

#include "next_call.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum kind {
    ALLOCATION,
    /* Of the calls that need room on a disk. */
    WRITE,
    /* One write takes half of its bytes, which is no error. */
    SHORT_WRITE,
    /* That, and then the disk stays full. */
    FULL_DISK,
    /* No failure, but a SIGTERM just before a call of the WRITE kind. */
    TERMINATION,
    /* Of the calls that the agent starts with. */
    AGENT_CALL
};

struct plan {
    uint32_t kind;
    /* From 1, so zero only counts. */
    uint32_t failing;
    uint32_t calls;
};

static struct plan *plan;
static pid_t owner;
static _Thread_local __attribute__((tls_model("initial-exec"))) bool is_spared;

/* Interposes a function that gives `failure` when `fails`. */
#define FAILING(type, name, parameters, arguments, fails, failure)                                 \
    type name parameters                                                                           \
    {                                                                                              \
        return (fails) ? (failure) : NEXT(name) arguments;                                         \
    }

__attribute__((constructor)) static void read_plan(void)
{
    const char *path = getenv("FAIL_PLAN");
    int file = path != NULL ? open(path, O_RDWR) : -1;
    void *memory = mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);

    if (memory == MAP_FAILED)
        abort();
    close(file);
    unsetenv("LD_PRELOAD");
    owner = getpid();
    plan = memory;
}

static bool is_planned(enum kind kind)
{
    return plan != NULL && !is_spared && plan->kind == kind && getpid() == owner;
}

static bool is_turn_of(enum kind kind)
{
    return is_planned(kind) &&
           __atomic_add_fetch(&plan->calls, 1, __ATOMIC_RELAXED) == plan->failing;
}

static bool lacks_memory(void)
{
    if (!is_turn_of(ALLOCATION))
        return false;
    errno = ENOMEM;
    return true;
}

static bool lacks_room(void)
{
    if (is_turn_of(TERMINATION))
        kill(owner, SIGTERM);
    if (!is_turn_of(WRITE) &&
        !(is_planned(FULL_DISK) && plan->failing != 0 && plan->calls >= plan->failing))
        return false;
    errno = ENOSPC;
    return true;
}

static bool is_refused(void)
{
    if (!is_turn_of(AGENT_CALL))
        return false;
    errno = ENOMEM;
    return true;
}

static bool is_written_file(int file)
{
    struct stat status;

    return plan != NULL && file != STDERR_FILENO && fstat(file, &status) == 0 &&
           S_ISREG(status.st_mode) && (fcntl(file, F_GETFL) & O_ACCMODE) != O_RDONLY;
}

static bool lacks_room_in(int file)
{
    return is_written_file(file) && lacks_room();
}

static size_t shortened(int file, size_t size)
{
    return is_written_file(file) && (is_turn_of(SHORT_WRITE) || is_turn_of(FULL_DISK))
               ? (size + 1) / 2
               : size;
}

/* The parameters have the names that they have in glibc's headers. */
/* clang-format off */
FAILING(void *, malloc, (size_t size), (size), lacks_memory(), NULL)
FAILING(void *, calloc, (size_t nmemb, size_t size), (nmemb, size), lacks_memory(), NULL)
FAILING(void *, realloc, (void *ptr, size_t size), (ptr, size), size != 0 && lacks_memory(), NULL)
FAILING(void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size), lacks_memory(),
        NULL)
FAILING(void *, mmap, (void *addr, size_t len, int prot, int flags, int fd, off_t offset),
        (addr, len, prot, flags, fd, offset), lacks_memory(), MAP_FAILED)
FAILING(int, memfd_create, (const char *name, unsigned flags), (name, flags), lacks_memory(), -1)
FAILING(int, pthread_create,
        (pthread_t *thread, const pthread_attr_t *attr, void *(*routine)(void *), void *arg),
        (thread, attr, routine, arg), lacks_memory(), EAGAIN)

FAILING(ssize_t, write, (int fd, const void *buf, size_t n), (fd, buf, shortened(fd, n)),
        lacks_room_in(fd), -1)
FAILING(ssize_t, pwrite, (int fd, const void *buf, size_t n, off_t offset),
        (fd, buf, shortened(fd, n), offset), lacks_room_in(fd), -1)
FAILING(int, fallocate, (int fd, int mode, off_t offset, off_t len), (fd, mode, offset, len),
        lacks_room_in(fd), -1)
FAILING(int, ftruncate, (int fd, off_t length), (fd, length), lacks_room_in(fd), -1)
FAILING(int, fsync, (int fd), (fd), lacks_room_in(fd), -1)
FAILING(int, rename, (const char *old, const char *new), (old, new), lacks_room(), -1)
FAILING(int, renameat, (int oldfd, const char *old, int newfd, const char *new),
        (oldfd, old, newfd, new), lacks_room(), -1)
FAILING(int, mkostemp, (char *template, int flags), (template, flags), lacks_room(), -1)
FAILING(char *, mkdtemp, (char *template), (template), lacks_room(), NULL)

FAILING(int, sigaltstack, (const stack_t *ss, stack_t *oss), (ss, oss), is_refused(), -1)
FAILING(int, mprotect, (void *addr, size_t len, int prot), (addr, len, prot), is_refused(), -1)
/* clang-format on */

long syscall(long sysno, ...)
{
    va_list rest;
    long words[6];

    va_start(rest, sysno);
    for (unsigned i = 0; i < 6; i++)
        words[i] = va_arg(rest, long);
    va_end(rest);
    if (sysno != SYS_close && is_refused())
        return -1;
    return NEXT(syscall)(sysno, words[0], words[1], words[2], words[3], words[4], words[5]);
}

/* AddressSanitizer calls this as a thread starts, and dies if it fails. */
int pthread_getattr_np(pthread_t th, pthread_attr_t *attr)
{
    is_spared = true;

    int result = NEXT(pthread_getattr_np)(th, attr);

    is_spared = false;
    return result;
}

/* A network file system tells only here of a write that failed. The descriptor is closed anyway. */
int close(int fd)
{
    struct stat status;
    bool fails =
        is_written_file(fd) && fstat(fd, &status) == 0 && status.st_nlink != 0 && lacks_room();
    int result = NEXT(close)(fd);

    if (fails)
        errno = ENOSPC;
    return fails ? -1 : result;
}

static int open_in(int folder, const char *path, int flags, va_list rest)
{
    if ((flags & O_CREAT) == 0)
        return is_refused() ? -1 : NEXT(openat)(folder, path, flags);
    return lacks_room() ? -1 : NEXT(openat)(folder, path, flags, va_arg(rest, mode_t));
}

int openat(int fd, const char *file, int oflag, ...)
{
    va_list rest;

    va_start(rest, oflag);

    int opened = open_in(fd, file, oflag, rest);

    va_end(rest);
    return opened;
}

int open(const char *file, int oflag, ...)
{
    va_list rest;

    va_start(rest, oflag);

    int opened = open_in(AT_FDCWD, file, oflag, rest);

    va_end(rest);
    return opened;
}
