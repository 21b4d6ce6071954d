/* The calls in which an event loop waits. */
#undef _FORTIFY_SOURCE

#include "agent/loops.h"
#include "agent/next.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <unistd.h>

/* An older glibc has no epoll_pwait2, and any declares the others only for fortified code. */
/* NOLINTBEGIN(readability-redundant-declaration,bugprone-reserved-identifier,cert-dcl*) */
int epoll_pwait2(int epfd, struct epoll_event *events, int maxevents,
                 const struct timespec *timeout, const sigset_t *ss);
int __poll_chk(struct pollfd *fds, nfds_t nfds, int timeout, size_t room);
int __ppoll_chk(struct pollfd *fds, nfds_t nfds, const struct timespec *timeout, const sigset_t *ss,
                size_t room);
/* NOLINTEND(readability-redundant-declaration,bugprone-reserved-identifier,cert-dcl*) */

/* glibc 2.36 declares that poll only writes to its list. */
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

KYMO_DEFINE_NEXT(epoll_wait)
KYMO_DEFINE_NEXT(epoll_pwait)
KYMO_DEFINE_NEXT(epoll_pwait2)
KYMO_DEFINE_NEXT(poll)
KYMO_DEFINE_NEXT(__poll_chk)
KYMO_DEFINE_NEXT(ppoll)
KYMO_DEFINE_NEXT(__ppoll_chk)
KYMO_DEFINE_NEXT(select)
KYMO_DEFINE_NEXT(pselect)

/* A macro, since the site and the depth are those of the interposer's caller. */
#define RETURN_AFTER_WAIT(description, call)                                                       \
    do {                                                                                           \
        struct kymo_wait wait = description;                                                       \
                                                                                                   \
        wait.site = (uintptr_t)__builtin_return_address(0);                                        \
        wait.depth = (uintptr_t)__builtin_dwarf_cfa();                                             \
                                                                                                   \
        struct kymo_loop *loop = kymo_before_wait(wait);                                           \
        int result = call;                                                                         \
                                                                                                   \
        kymo_after_wait(loop);                                                                     \
        return result;                                                                             \
    } while (0)

/* For the first page, the kernel has EFAULT to say. */
KYMO_HOT bool may_read(const void *pointer)
{
    return (uintptr_t)pointer >= KYMO_PORT_PAGE && (intptr_t)pointer > 0;
}

KYMO_HOT bool is_a_while(const struct timespec *timeout)
{
    return !may_read(timeout) || (timeout->tv_sec | timeout->tv_nsec) != 0;
}

KYMO_HOT struct kymo_wait on_epoll(int descriptor, const struct epoll_event *events, int room,
                                   bool may_block)
{
    return (struct kymo_wait){.list = (uintptr_t)events,
                              .list_end = (uintptr_t)events + (size_t)room * sizeof *events,
                              .descriptor = descriptor,
                              .is_epoll = true,
                              .may_block = may_block};
}

KYMO_HOT struct kymo_wait on_list(const struct pollfd *list, nfds_t count, bool may_block)
{
    bool is_short = count - 1 < 2 && may_read(list);
    int first = is_short && list[0].fd >= 0 ? list[0].fd : KYMO_NO_DESCRIPTOR;
    int second = is_short && count == 2 && list[1].fd >= 0 ? list[1].fd : KYMO_NO_DESCRIPTOR;

    return (struct kymo_wait){.list = (uintptr_t)list,
                              .list_end = (uintptr_t)list + count * sizeof *list,
                              .descriptor = count > 1 ? KYMO_SEVERAL_DESCRIPTORS : first,
                              .pair = {first, second},
                              .may_block = may_block};
}

KYMO_HOT unsigned long word_of(const fd_set *set, unsigned index)
{
    return may_read(set) ? ((const unsigned long *)set)[index] : 0;
}

KYMO_HOT int lone_descriptor(int count, const fd_set *reading, const fd_set *writing)
{
    int found = KYMO_NO_DESCRIPTOR;

    /* Some pass the limit on descriptors, with sets that are not as long. */
    if (count > FD_SETSIZE)
        return KYMO_SEVERAL_DESCRIPTORS;
    for (unsigned index = 0; (int)index * NFDBITS < count; index++) {
        unsigned long word = word_of(reading, index) | word_of(writing, index);

        if (word != 0 && (found >= 0 || (word & (word - 1)) != 0))
            return KYMO_SEVERAL_DESCRIPTORS;
        if (word != 0)
            found = (int)index * NFDBITS + __builtin_ctzl(word);
    }
    return found;
}

KYMO_HOT struct kymo_wait on_sets(int count, const fd_set *reading, const fd_set *writing,
                                  bool may_block)
{
    return (struct kymo_wait){.list = (uintptr_t)reading,
                              .list_end = (uintptr_t)reading,
                              .descriptor = lone_descriptor(count, reading, writing),
                              .pair = {KYMO_NO_DESCRIPTOR, KYMO_NO_DESCRIPTOR},
                              .is_select = true,
                              .may_block = may_block};
}

KYMO_INTERPOSER int epoll_wait(int epfd, struct epoll_event *events, int maxevents, int timeout)
{
    RETURN_AFTER_WAIT(on_epoll(epfd, events, maxevents, timeout != 0),
                      next_epoll_wait()(epfd, events, maxevents, timeout));
}

KYMO_INTERPOSER int epoll_pwait(int epfd, struct epoll_event *events, int maxevents, int timeout,
                                const sigset_t *ss)
{
    RETURN_AFTER_WAIT(on_epoll(epfd, events, maxevents, timeout != 0),
                      next_epoll_pwait()(epfd, events, maxevents, timeout, ss));
}

KYMO_INTERPOSER int epoll_pwait2(int epfd, struct epoll_event *events, int maxevents,
                                 const struct timespec *timeout, const sigset_t *ss)
{
    /* A program that looks for it with dlsym finds this one even where libc has none. */
    if (next_epoll_pwait2() == NULL) {
        errno = ENOSYS;
        return -1;
    }
    RETURN_AFTER_WAIT(on_epoll(epfd, events, maxevents, is_a_while(timeout)),
                      next_epoll_pwait2()(epfd, events, maxevents, timeout, ss));
}

KYMO_INTERPOSER int poll(struct pollfd *fds, nfds_t nfds, int timeout)
{
    RETURN_AFTER_WAIT(on_list(fds, nfds, timeout != 0), next_poll()(fds, nfds, timeout));
}

KYMO_INTERPOSER int __poll_chk(struct pollfd *fds, nfds_t nfds, int timeout, size_t room)
{
    RETURN_AFTER_WAIT(on_list(fds, nfds, timeout != 0),
                      next___poll_chk()(fds, nfds, timeout, room));
}

KYMO_INTERPOSER int ppoll(struct pollfd *fds, nfds_t nfds, const struct timespec *timeout,
                          const sigset_t *ss)
{
    RETURN_AFTER_WAIT(on_list(fds, nfds, is_a_while(timeout)),
                      next_ppoll()(fds, nfds, timeout, ss));
}

KYMO_INTERPOSER int __ppoll_chk(struct pollfd *fds, nfds_t nfds, const struct timespec *timeout,
                                const sigset_t *ss, size_t room)
{
    RETURN_AFTER_WAIT(on_list(fds, nfds, is_a_while(timeout)),
                      next___ppoll_chk()(fds, nfds, timeout, ss, room));
}

KYMO_INTERPOSER int select(int nfds, fd_set *readfds, fd_set *writefds, fd_set *exceptfds,
                           struct timeval *timeout)
{
    RETURN_AFTER_WAIT(on_sets(nfds, readfds, writefds,
                              !may_read(timeout) || (timeout->tv_sec | timeout->tv_usec) != 0),
                      next_select()(nfds, readfds, writefds, exceptfds, timeout));
}

KYMO_INTERPOSER int pselect(int nfds, fd_set *readfds, fd_set *writefds, fd_set *exceptfds,
                            const struct timespec *timeout, const sigset_t *sigmask)
{
    RETURN_AFTER_WAIT(on_sets(nfds, readfds, writefds, is_a_while(timeout)),
                      next_pselect()(nfds, readfds, writefds, exceptfds, timeout, sigmask));
}
