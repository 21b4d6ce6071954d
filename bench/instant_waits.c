/* Waits that return at once, for wait_cost. */
#undef _FORTIFY_SOURCE

#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

int epoll_wait(int epfd, struct epoll_event *events, int maxevents, int timeout)
{
    (void)epfd, (void)events, (void)maxevents, (void)timeout;
    return 0;
}

int poll(struct pollfd *fds, nfds_t nfds, int timeout)
{
    (void)fds, (void)nfds, (void)timeout;
    return 0;
}

int select(int nfds, fd_set *readfds, fd_set *writefds, fd_set *exceptfds, struct timeval *timeout)
{
    (void)nfds, (void)readfds, (void)writefds, (void)exceptfds, (void)timeout;
    return 0;
}
