/* The calls in which an event loop waits. */
#include "agent/loops.h"

#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/select.h>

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
        if (wait.is_unread && result >= 0)                                                         \
            learn_list(loop, (const struct pollfd *)wait.list,                                     \
                       (wait.list_end - wait.list) / sizeof(struct pollfd));                       \
        kymo_after_wait(loop);                                                                     \
        return result;                                                                             \
    } while (0)

/* A bad pointer is for the kernel to refuse, so only what is on the stack is read before a call. */

KYMO_HOT bool is_blocking(const struct timespec *timeout)
{
    return !kymo_is_on_stack(timeout, sizeof *timeout) || (timeout->tv_sec | timeout->tv_nsec) != 0;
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

KYMO_HOT struct kymo_wait describe_list(const struct pollfd *list, nfds_t count, bool may_read,
                                        bool may_block)
{
    bool is_short = count - 1 < 2;
    int first = is_short && may_read && list[0].fd >= 0 ? list[0].fd : KYMO_NO_DESCRIPTOR;
    int second = count == 2 && may_read && list[1].fd >= 0 ? list[1].fd : KYMO_NO_DESCRIPTOR;

    return (struct kymo_wait){.list = (uintptr_t)list,
                              .list_end = (uintptr_t)list + count * sizeof *list,
                              .descriptor = count > 1 ? KYMO_SEVERAL_DESCRIPTORS : first,
                              .pair = {first, second},
                              .may_block = may_block,
                              .is_unread = is_short && !may_read};
}

KYMO_HOT struct kymo_wait on_list(const struct pollfd *list, nfds_t count, bool may_block)
{
    return describe_list(list, count, kymo_is_on_stack(list, count * sizeof *list), may_block);
}

static void learn_list(struct kymo_loop *loop, const struct pollfd *list, nfds_t count)
{
    const struct kymo_wait wait = describe_list(list, count, true, true);

    kymo_learn_descriptors(loop, &wait);
}

KYMO_HOT unsigned long word_of(const fd_set *set, unsigned index)
{
    return set != NULL ? ((const unsigned long *)set)[index] : 0;
}

KYMO_HOT int lone_descriptor(int count, const fd_set *reading, const fd_set *writing)
{
    size_t size = ((size_t)count + NFDBITS - 1) / NFDBITS * sizeof(unsigned long);
    int found = KYMO_NO_DESCRIPTOR;

    /* Some programs pass the limit on descriptors as the count, with shorter sets. */
    if (count > FD_SETSIZE ||
        (count > 0 && ((reading != NULL && !kymo_is_on_stack(reading, size)) ||
                       (writing != NULL && !kymo_is_on_stack(writing, size)))))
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

INTERPOSE(int, epoll_wait, int epfd, struct epoll_event *events, int maxevents, int timeout)
{
    RETURN_AFTER_WAIT(on_epoll(epfd, events, maxevents, timeout != 0),
                      NEXT(epoll_wait)(epfd, events, maxevents, timeout));
}

INTERPOSE(int, epoll_pwait, int epfd, struct epoll_event *events, int maxevents, int timeout,
          const sigset_t *ss)
{
    RETURN_AFTER_WAIT(on_epoll(epfd, events, maxevents, timeout != 0),
                      NEXT(epoll_pwait)(epfd, events, maxevents, timeout, ss));
}

INTERPOSE(int, epoll_pwait2, int epfd, struct epoll_event *events, int maxevents,
          const struct timespec *timeout, const sigset_t *ss)
{
    RETURN_AFTER_WAIT(on_epoll(epfd, events, maxevents, is_blocking(timeout)),
                      NEXT(epoll_pwait2)(epfd, events, maxevents, timeout, ss));
}

INTERPOSE(int, poll, struct pollfd *fds, nfds_t nfds, int timeout)
{
    RETURN_AFTER_WAIT(on_list(fds, nfds, timeout != 0), NEXT(poll)(fds, nfds, timeout));
}

INTERPOSE(int, __poll_chk, struct pollfd *fds, nfds_t nfds, int timeout, size_t room)
{
    RETURN_AFTER_WAIT(on_list(fds, nfds, timeout != 0), NEXT(__poll_chk)(fds, nfds, timeout, room));
}

INTERPOSE(int, ppoll, struct pollfd *fds, nfds_t nfds, const struct timespec *timeout,
          const sigset_t *ss)
{
    RETURN_AFTER_WAIT(on_list(fds, nfds, is_blocking(timeout)),
                      NEXT(ppoll)(fds, nfds, timeout, ss));
}

INTERPOSE(int, __ppoll_chk, struct pollfd *fds, nfds_t nfds, const struct timespec *timeout,
          const sigset_t *ss, size_t room)
{
    RETURN_AFTER_WAIT(on_list(fds, nfds, is_blocking(timeout)),
                      NEXT(__ppoll_chk)(fds, nfds, timeout, ss, room));
}

INTERPOSE(int, select, int nfds, fd_set *readfds, fd_set *writefds, fd_set *exceptfds,
          struct timeval *timeout)
{
    RETURN_AFTER_WAIT(on_sets(nfds, readfds, writefds,
                              !kymo_is_on_stack(timeout, sizeof *timeout) ||
                                  (timeout->tv_sec | timeout->tv_usec) != 0),
                      NEXT(select)(nfds, readfds, writefds, exceptfds, timeout));
}

INTERPOSE(int, pselect, int nfds, fd_set *readfds, fd_set *writefds, fd_set *exceptfds,
          const struct timespec *timeout, const sigset_t *sigmask)
{
    RETURN_AFTER_WAIT(on_sets(nfds, readfds, writefds, is_blocking(timeout)),
                      NEXT(pselect)(nfds, readfds, writefds, exceptfds, timeout, sigmask));
}
