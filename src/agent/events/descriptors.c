/* Remembers each descriptor's kind, and stands in for the calls that give its number a new one. */
#include "agent/events/descriptors.h"

#include "agent/events/interpose.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* The kernel's default for fs.nr_open. Higher numbers are asked about at each call. */
#define DESCRIPTORS (1u << 20)

enum {
    UNKNOWN,
    BEING_ASKED,
    SOCKET,
    NO_SOCKET
};

/* All accesses are relaxed: the kernel orders a number's close before its next use. */
static uint8_t *kinds;

/* Only numbers below it have been given a kind, so closing a range need go no further. */
static uint32_t kinds_end;

/* A forked child starts afresh, since daemon and forkpty replace descriptors inside libc. */
__attribute__((constructor)) static void map_kinds(void)
{
    int saved_errno = errno;
    void *memory = mmap(NULL, DESCRIPTORS, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (memory != MAP_FAILED) {
        madvise(memory, DESCRIPTORS, MADV_WIPEONFORK);
        kymo_store(&kinds, memory);
    }
    errno = saved_errno;
}

static uint8_t *kind_of(int descriptor)
{
    uint8_t *table = kymo_load(&kinds);

    return table != NULL && (unsigned)descriptor < DESCRIPTORS ? table + descriptor : NULL;
}

static void remember(int descriptor, uint8_t *entry, uint8_t kind)
{
    uint32_t end = kymo_load(&kinds_end);

    while (end <= (uint32_t)descriptor &&
           !__atomic_compare_exchange_n(&kinds_end, &end, (uint32_t)descriptor + 1, true,
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
    kymo_store(entry, kind);
}

static uint8_t ask_kernel(int descriptor)
{
    int saved_errno = errno;
    struct stat status;
    bool is_open = fstat(descriptor, &status) == 0;

    errno = saved_errno;
    return !is_open ? UNKNOWN : S_ISSOCK(status.st_mode) ? SOCKET : NO_SOCKET;
}

bool is_socket(int descriptor)
{
    uint8_t *entry = kind_of(descriptor);

    if (entry == NULL)
        return ask_kernel(descriptor) == SOCKET;

    uint8_t kind = kymo_load(entry);

    if (kind < SOCKET) {
        remember(descriptor, entry, BEING_ASKED);
        kind = ask_kernel(descriptor);
        /* It fails if another thread has closed the descriptor meanwhile. Partner: forget. */
        __atomic_compare_exchange_n(entry, &(uint8_t){BEING_ASKED}, kind, false, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED);
    }
    return kind == SOCKET;
}

static int note_socket(int descriptor)
{
    uint8_t *entry = kind_of(descriptor);

    if (entry != NULL)
        remember(descriptor, entry, SOCKET);
    return descriptor;
}

static void forget(unsigned first, unsigned last)
{
    uint8_t *table = kymo_load(&kinds);
    uint32_t end = table != NULL ? kymo_load(&kinds_end) : 0;

    for (unsigned i = first; i <= last && i < end; i++)
        kymo_store(&table[i], UNKNOWN);
}

/* Before, as another thread may reuse the number at once; and after, as one may have just asked. */
#define REPLACING(first, last, call)                                                               \
    __extension__({                                                                                \
        unsigned from = (unsigned)(first);                                                         \
        unsigned to = (unsigned)(last);                                                            \
        forget(from, to);                                                                          \
        __auto_type outcome = call;                                                                \
        forget(from, to);                                                                          \
        outcome;                                                                                   \
    })

static int descriptor_of(FILE *file)
{
    int saved_errno = errno;
    int descriptor = file != NULL ? fileno_unlocked(file) : -1;

    errno = saved_errno;
    return descriptor;
}

#define REPLACING_FILE(file, call) REPLACING(descriptor_of(file), from, call)

INTERPOSE(int, close, int descriptor)
{
    return REPLACING(descriptor, descriptor, NEXT(close)(descriptor));
}

INTERPOSE(int, dup2, int old, int descriptor)
{
    return REPLACING(descriptor, descriptor, NEXT(dup2)(old, descriptor));
}

INTERPOSE(int, dup3, int old, int descriptor, int flags)
{
    return REPLACING(descriptor, descriptor, NEXT(dup3)(old, descriptor, flags));
}

#if __GLIBC_PREREQ(2, 34)
INTERPOSE(int, close_range, unsigned first, unsigned last, int flags)
{
    return REPLACING(first, last, NEXT(close_range)(first, last, flags));
}

INTERPOSE(void, closefrom, int first)
{
    (void)REPLACING(first > 0 ? first : 0, DESCRIPTORS, (NEXT(closefrom)(first), 0));
}
#endif

INTERPOSE(int, fclose, FILE *file)
{
    return REPLACING_FILE(file, NEXT(fclose)(file));
}

INTERPOSE(int, pclose, FILE *file)
{
    return REPLACING_FILE(file, NEXT(pclose)(file));
}

INTERPOSE(FILE *, freopen, const char *path, const char *mode, FILE *file)
{
    return REPLACING_FILE(file, NEXT(freopen)(path, mode, file));
}

INTERPOSE(FILE *, freopen64, const char *path, const char *mode, FILE *file)
{
    return REPLACING_FILE(file, NEXT(freopen64)(path, mode, file));
}

/* libuv closes this way, to avoid a cancellation point. Like libc's, it takes six words unseen. */
INTERPOSE(long, syscall, long number, ...)
{
    va_list list;
    long words[6];

    va_start(list, number);
    for (unsigned i = 0; i < 6; i++)
        words[i] = va_arg(list, long);
    va_end(list);

#define PASS_ON NEXT(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5])
    switch (number) {
    case SYS_close:
        return REPLACING(words[0], words[0], PASS_ON);
#ifdef SYS_close_range
    case SYS_close_range:
        return REPLACING(words[0], words[1], PASS_ON);
#endif
#ifdef SYS_dup2
    case SYS_dup2:
#endif
    case SYS_dup3:
        return REPLACING(words[1], words[1], PASS_ON);
    default:
        return PASS_ON;
    }
}

/* These save asking, and put right a number that was closed unseen, as through io_uring. */

INTERPOSE(int, socket, int domain, int type, int protocol)
{
    return note_socket(NEXT(socket)(domain, type, protocol));
}

INTERPOSE(int, socketpair, int domain, int type, int protocol, int ends[2])
{
    int result = NEXT(socketpair)(domain, type, protocol, ends);

    for (unsigned i = 0; result == 0 && i < 2; i++)
        note_socket(ends[i]);
    return result;
}

INTERPOSE(int, accept, int listener, struct sockaddr *address, socklen_t *size)
{
    return note_socket(NEXT(accept)(listener, address, size));
}

INTERPOSE(int, accept4, int listener, struct sockaddr *address, socklen_t *size, int flags)
{
    return note_socket(NEXT(accept4)(listener, address, size, flags));
}
