#include "host/run/registration.h"

#include "host/proc/processes.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* Linux 6.5. */
#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77
#endif

/* Anyone can connect, so those who say nothing must not use up the descriptors. */
#define CALLERS_MAX 256u

/* Edge-triggered, so that a caller who cannot be accepted does not keep the command spinning. */
static bool listen_to(const struct registry *registry, int descriptor)
{
    return epoll_ctl(registry->events, EPOLL_CTL_ADD, descriptor,
                     &(struct epoll_event){.events = EPOLLIN | EPOLLET}) == 0;
}

bool registry_open(struct registry *registry, struct diagnostics *diagnostics)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    uint64_t random[3] = {0};
    bool is_random = getrandom(random, sizeof random, 0) == sizeof random;

    *registry = (struct registry){
        .events = epoll_create1(EPOLL_CLOEXEC),
        .listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
        .name = format_text(KYMO_WATCHER_NAME "-run-%016" PRIx64, random[0]),
    };
    snprintf(registry->token, sizeof registry->token, "%016" PRIx64 "%016" PRIx64, random[1],
             random[2]);

    size_t size = (size_t)(stpcpy(address.sun_path + 1, registry->name) - (char *)&address);

    return (is_random && registry->events >= 0 && registry->listener >= 0 &&
            bind(registry->listener, (struct sockaddr *)&address, (socklen_t)size) == 0 &&
            listen(registry->listener, INT32_MAX) == 0 &&
            listen_to(registry, registry->listener)) ||
           fail_with(diagnostics, "cannot open a socket for the agent: %s", strerror(errno));
}

static void hang_up(struct registry *registry, size_t index)
{
    int *caller = &registry->callers.items[index];

    close(*caller);
    memmove(caller, caller + 1, (--registry->callers.count - index) * sizeof *caller);
}

void registry_close(struct registry *registry)
{
    while (registry->callers.count != 0)
        hang_up(registry, 0);
    if (registry->events >= 0)
        close(registry->events);
    if (registry->listener >= 0)
        close(registry->listener);
    free(registry->callers.items);
    free(registry->name);
}

/* A region that came shares its lock with the sender, and would hold it after the sender's death.
 */
static int reopen(int descriptor)
{
    char *path = format_text("/proc/self/fd/%d", descriptor);
    int own = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

    free(path);
    return own;
}

static int open_process(int caller, pid_t pid)
{
    int process = -1;

    /* This one also works for a process that is gone, whose exit status it can still tell. */
    if (getsockopt(caller, SOL_SOCKET, SO_PEERPIDFD, &process, &(socklen_t){sizeof process}) == 0)
        return process;
    return open_pidfd(pid);
}

enum reply {
    REPLY_AWAITED,
    REPLY_REFUSED,
    REPLY_TAKEN
};

static enum reply receive(const struct registry *registry, int caller, struct arrival *arrival)
{
    struct kymo_handover handover;
    union {
        struct cmsghdr header;
        char bytes[CMSG_LEN(sizeof(int))];
    } rights = {.bytes = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){&handover, sizeof handover},
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = sizeof rights.bytes};
    ssize_t size = recvmsg(caller, &message, MSG_CMSG_CLOEXEC);
    int descriptor = -1;
    struct ucred peer;

    if (size < 0)
        return errno == EAGAIN ? REPLY_AWAITED : REPLY_REFUSED;
    if (rights.header.cmsg_type == SCM_RIGHTS && rights.header.cmsg_len == sizeof rights.bytes)
        memcpy(&descriptor, CMSG_DATA(&rights.header), sizeof descriptor);

    bool is_ours =
        size == sizeof handover &&
        memcmp(handover.token, registry->token, KYMO_RUN_TOKEN_SIZE) == 0 &&
        handover.kind < KYMO_HANDOVER_KINDS &&
        getsockopt(caller, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0;

    bool is_pool = is_ours && handover.kind == KYMO_AGENT_POOL;

    if (is_ours)
        *arrival = (struct arrival){handover.kind, peer.pid, handover.parent,
                                    is_pool ? descriptor : reopen(descriptor),
                                    open_process(caller, peer.pid)};
    if (descriptor >= 0 && !is_pool)
        close(descriptor);
    return is_ours ? REPLY_TAKEN : REPLY_REFUSED;
}

static bool accept_caller(struct registry *registry)
{
    int caller = accept4(registry->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

    if (caller < 0)
        return false;
    if (registry->callers.count == CALLERS_MAX)
        hang_up(registry, 0);
    *LIST_ADD(registry->callers) = caller;
    listen_to(registry, caller);
    return true;
}

bool registry_take(struct registry *registry, struct arrival *arrival)
{
    struct epoll_event seen[8];

    while (epoll_wait(registry->events, seen, COUNT_OF(seen), 0) == COUNT_OF(seen))
        continue;
    /* From the oldest again after each new caller, which may be the same process once more. */
    do {
        for (size_t i = 0; i < registry->callers.count;) {
            enum reply reply = receive(registry, registry->callers.items[i], arrival);

            if (reply == REPLY_AWAITED)
                i++;
            else
                hang_up(registry, i);
            if (reply == REPLY_TAKEN)
                return true;
        }
    } while (accept_caller(registry));
    return false;
}
