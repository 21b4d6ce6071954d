/* The calls in which an event loop waits for descriptors. */
#include "agent/waits.h"

#include <signal.h>

_Static_assert(sizeof(struct pollfd) == KYMO_POLL_ENTRY_BYTES, "the model counts a list's entries");

void kymo_learn_list(struct kymo_loop *loop, const struct pollfd *list, nfds_t count)
{
    const struct kymo_wait wait = describe_list(list, count, true, true);

    kymo_idle_learn_list(&kymo_own_thread, loop, &wait);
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
    RETURN_AFTER_WAIT(on_sets(nfds, readfds, writefds, is_blocking_timeval(timeout)),
                      NEXT(select)(nfds, readfds, writefds, exceptfds, timeout));
}

static inline struct kymo_wait for_signals_too(struct kymo_wait wait)
{
    wait.awaits_signals = true;
    return wait;
}

INTERPOSE(int, pselect, int nfds, fd_set *readfds, fd_set *writefds, fd_set *exceptfds,
          const struct timespec *timeout, const sigset_t *sigmask)
{
    RETURN_AFTER_WAIT(for_signals_too(on_sets(nfds, readfds, writefds, is_blocking(timeout))),
                      NEXT(pselect)(nfds, readfds, writefds, exceptfds, timeout, sigmask));
}
