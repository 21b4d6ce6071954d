/* Follows the calls that make, copy and close sockets, since the agent may not ask the kernel. */
#include "agent/events/descriptors.h"

#include "agent/events/interpose.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's default for fs.nr_open. */
#define DESCRIPTORS (1u << 20)

/* A program inherits its sockets at low numbers. */
#define INHERITED_DESCRIPTORS 64

/* All accesses are relaxed: the kernel orders a number's close before its next use. */
static bool sockets[DESCRIPTORS];

/* Only numbers below it have been sockets, so closing a range need go no further. */
static uint32_t sockets_end;

bool is_socket(int descriptor)
{
    return (unsigned)descriptor < DESCRIPTORS && kymo_load(&sockets[descriptor]);
}

static int note_socket(int descriptor)
{
    if ((unsigned)descriptor >= DESCRIPTORS || is_socket(descriptor))
        return descriptor;
    for (uint32_t end = kymo_load(&sockets_end);
         end <= (uint32_t)descriptor &&
         !__atomic_compare_exchange_n(&sockets_end, &end, (uint32_t)descriptor + 1, true,
                                      __ATOMIC_RELAXED, __ATOMIC_RELAXED);)
        continue;
    kymo_store(&sockets[descriptor], true);
    return descriptor;
}

__attribute__((constructor)) static void find_inherited(void)
{
    int saved_errno = errno;
    struct stat status;

    for (int i = 0; i < INHERITED_DESCRIPTORS && kymo_agent_may_call_kernel(); i++) {
        if (syscall(SYS_newfstatat, i, "", &status, AT_EMPTY_PATH) == 0 && S_ISSOCK(status.st_mode))
            note_socket(i);
    }
    errno = saved_errno;
}

static void forget(unsigned first, unsigned last)
{
    for (unsigned i = first, end = kymo_load(&sockets_end); i <= last && i < end; i++)
        kymo_store(&sockets[i], false);
}

static int note_copy(int old, int copy)
{
    if (is_socket(old))
        return note_socket(copy);
    forget((unsigned)copy, (unsigned)copy);
    return copy;
}

/* The numbers are forgotten before the call, since another thread may reuse one at once. */
#define CLOSING(first, last, call) (forget((unsigned)(first), (unsigned)(last)), call)

static int descriptor_of(FILE *file)
{
    int saved_errno = errno;
    int descriptor = file != NULL ? fileno_unlocked(file) : -1;

    errno = saved_errno;
    return descriptor;
}

#define CLOSING_FILE(file, call) CLOSING(descriptor_of(file), descriptor_of(file), call)

INTERPOSE(int, close, int descriptor)
{
    return CLOSING(descriptor, descriptor, NEXT(close)(descriptor));
}

INTERPOSE(int, dup, int old)
{
    return note_copy(old, NEXT(dup)(old));
}

INTERPOSE(int, dup2, int old, int descriptor)
{
    return note_copy(old, NEXT(dup2)(old, descriptor));
}

INTERPOSE(int, dup3, int old, int descriptor, int flags)
{
    return note_copy(old, NEXT(dup3)(old, descriptor, flags));
}

#define CONTROLLING(name)                                                                          \
    INTERPOSE(int, name, int descriptor, int command, ...)                                         \
    {                                                                                              \
        va_list list;                                                                              \
                                                                                                   \
        va_start(list, command);                                                                   \
                                                                                                   \
        int result = NEXT(name)(descriptor, command, va_arg(list, void *));                        \
                                                                                                   \
        va_end(list);                                                                              \
        return command == F_DUPFD || command == F_DUPFD_CLOEXEC ? note_copy(descriptor, result)    \
                                                                : result;                          \
    }

CONTROLLING(fcntl)
CONTROLLING(fcntl64)

INTERPOSE(int, close_range, unsigned first, unsigned last, int flags)
{
    return CLOSING(first, last, NEXT(close_range)(first, last, flags));
}

INTERPOSE(void, closefrom, int first)
{
    CLOSING(first > 0 ? first : 0, DESCRIPTORS, NEXT(closefrom)(first));
}

INTERPOSE(int, fclose, FILE *file)
{
    return CLOSING_FILE(file, NEXT(fclose)(file));
}

INTERPOSE(int, pclose, FILE *file)
{
    return CLOSING_FILE(file, NEXT(pclose)(file));
}

INTERPOSE(FILE *, freopen, const char *path, const char *mode, FILE *file)
{
    return CLOSING_FILE(file, NEXT(freopen)(path, mode, file));
}

INTERPOSE(FILE *, freopen64, const char *path, const char *mode, FILE *file)
{
    return CLOSING_FILE(file, NEXT(freopen64)(path, mode, file));
}

/*
 * libuv closes this way, to avoid a cancellation point. As in libc, six arguments are always passed
 * on.
 */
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
        return CLOSING(words[0], words[0], PASS_ON);
#ifdef SYS_close_range
    case SYS_close_range:
        return CLOSING(words[0], words[1], PASS_ON);
#endif
#ifdef SYS_dup2
    case SYS_dup2:
#endif
    case SYS_dup3:
        return note_copy((int)words[0], (int)PASS_ON);
    default:
        return PASS_ON;
    }
}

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

/* A socket that came in a message is known from the first of these that succeeds on it. */
#define ON_A_SOCKET(name, arguments, ...)                                                          \
    INTERPOSE(int, name, int descriptor, __VA_ARGS__)                                              \
    {                                                                                              \
        int result = NEXT(name) arguments;                                                         \
                                                                                                   \
        if (result == 0)                                                                           \
            note_socket(descriptor);                                                               \
        return result;                                                                             \
    }

ON_A_SOCKET(getsockname, (descriptor, address, size), struct sockaddr *address, socklen_t *size)
ON_A_SOCKET(getpeername, (descriptor, address, size), struct sockaddr *address, socklen_t *size)
ON_A_SOCKET(getsockopt, (descriptor, level, name, value, size), int level, int name, void *value,
            socklen_t *size)
ON_A_SOCKET(setsockopt, (descriptor, level, name, value, size), int level, int name,
            const void *value, socklen_t size)
