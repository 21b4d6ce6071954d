/* Calls on sockets and pipes: each tries, and waits only if that would block. */
#include "fiber/descriptors.h"
#include "fiber/waiting.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <unistd.h>

/* A Unix socket's full backlog gives no event when it has room again. */
#define BACKLOG_PAUSE_NS 1000000u

static int make_non_blocking(int descriptor)
{
    int flags = fcntl(descriptor, F_GETFL);

    if (flags < 0 ||
        ((flags & O_NONBLOCK) == 0 && fcntl(descriptor, F_SETFL, flags | O_NONBLOCK) != 0))
        return -errno;
    return 0;
}

static bool is_tcp(int socket)
{
    int protocol = 0;

    return getsockopt(socket, SOL_SOCKET, SO_PROTOCOL, &protocol, &(socklen_t){sizeof protocol}) ==
               0 &&
           protocol == IPPROTO_TCP;
}

static uint32_t closes_of(const struct descriptor *descriptor)
{
    /* Partner: kymo_close. */
    return descriptor != NULL ? kymo_load(&descriptor->closes) : 0;
}

/* The call may begin with a yield, in which its number is closed and given to another file. */
static int begin_call_on(const struct descriptor *descriptor)
{
    uint32_t closes = closes_of(descriptor);
    int result = begin_call(current_fiber());

    return closes_of(descriptor) == closes ? result : -EBADF;
}

int kymo_wait_descriptor(int descriptor, int events, int cancel_descriptor, uint64_t deadline)
{
    if (descriptor < 0)
        return -EBADF;
    if (events == 0 || (events & ~(KYMO_READABLE | KYMO_WRITABLE)) != 0 || cancel_descriptor < -1)
        return -EINVAL;

    int result = begin_call_on(kymo_descriptor_of(descriptor));

    return result != 0 ? result
                       : kymo_await(descriptor, events, cancel_descriptor, deadline, false);
}

/* After a call that failed with `error`. Returns 0 to try again. */
static int wait_to_retry(int error, int descriptor, int events, uint64_t deadline)
{
    if (error != EAGAIN)
        return error == EINTR ? 0 : -error;

    int result = kymo_await(descriptor, events, -1, deadline, true);

    return result < 0 ? result : 0;
}

int kymo_accept(int listener, struct sockaddr *address, socklen_t *size, uint64_t deadline)
{
    int result = begin_call_on(kymo_descriptor_of(listener));
    int socket = -1;

    if (result == 0)
        result = make_non_blocking(listener);
    while (result == 0 &&
           (socket = accept4(listener, address, size, SOCK_NONBLOCK | SOCK_CLOEXEC)) < 0)
        result =
            wait_to_retry(errno == ECONNABORTED ? EINTR : errno, listener, KYMO_READABLE, deadline);
    if (result != 0 || kymo_own_descriptor(socket, is_tcp(socket)))
        return result != 0 ? result : socket;
    close(socket);
    return -ENOMEM;
}

static int finish_connecting(int socket, uint64_t deadline)
{
    int result = kymo_await(socket, KYMO_WRITABLE, -1, deadline, false);
    int error = 0;

    if (result < 0)
        return result;
    return getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error}) == 0
               ? -error
               : -errno;
}

static int wait_for_backlog(const struct descriptor *descriptor, uint64_t deadline)
{
    uint32_t closes = closes_of(descriptor);
    int result = time_until(deadline) != 0 ? kymo_sleep(BACKLOG_PAUSE_NS) : -ETIMEDOUT;

    return closes_of(descriptor) == closes ? result : -EBADF;
}

int kymo_connect(int socket, const struct sockaddr *address, socklen_t size, uint64_t deadline)
{
    const struct descriptor *descriptor = kymo_descriptor_of(socket);
    int result = begin_call_on(descriptor);

    if (result == 0)
        result = make_non_blocking(socket);
    while (result == 0 && connect(socket, address, size) != 0) {
        if (errno == EINPROGRESS || errno == EALREADY || errno == EINTR) {
            result = finish_connecting(socket, deadline);
            break;
        }
        if (errno != EAGAIN || address->sa_family != AF_UNIX)
            return -errno;
        result = wait_for_backlog(descriptor, deadline);
    }
    return result != 0 || kymo_own_descriptor(socket, is_tcp(socket)) ? result : -ENOMEM;
}

/* Only a socket can be told not to block by the call itself. */
static ssize_t transfer(int descriptor, void *bytes, size_t size, bool writes)
{
    ssize_t done = writes ? send(descriptor, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL)
                          : recv(descriptor, bytes, size, MSG_DONTWAIT);

    if (done >= 0 || errno != ENOTSOCK)
        return done;
    if (make_non_blocking(descriptor) != 0)
        return -1;
    return writes ? write(descriptor, bytes, size) : read(descriptor, bytes, size);
}

ssize_t kymo_read(int number, void *buffer, size_t size, uint64_t deadline)
{
    struct kymo_fiber *self = current_fiber();
    struct descriptor *descriptor = self != NULL ? kymo_descriptor_of(number) : NULL;
    int result = begin_call_on(descriptor);
    ssize_t done = 0;

    if (size == 0)
        return result;
    /* A read that is sure to fail is left out, as in a plain epoll server. */
    if (result == 0 && descriptor != NULL &&
        kymo_load(&descriptor->drained_by) == self->group->id + 1)
        result = wait_to_retry(EAGAIN, number, KYMO_READABLE, deadline);
    while (result == 0 && (done = transfer(number, buffer, size, false)) < 0)
        result = wait_to_retry(errno, number, KYMO_READABLE, deadline);
    if (result != 0)
        return result;
    if (done > 0 && (size_t)done < size && descriptor != NULL &&
        kymo_load(&descriptor->short_read_drains))
        kymo_store(&descriptor->drained_by, (uint16_t)(self->group->id + 1));
    return done;
}

ssize_t kymo_write(int descriptor, const void *bytes, size_t size, uint64_t deadline)
{
    int result = begin_call_on(kymo_descriptor_of(descriptor));
    size_t written = 0;

    while (result == 0) {
        ssize_t done = transfer(descriptor, (char *)bytes + written, size - written, true);

        if (done < 0)
            result = wait_to_retry(errno, descriptor, KYMO_WRITABLE, deadline);
        else if ((written += (size_t)done) == size)
            break;
    }
    return written != 0 ? (ssize_t)written : result;
}
