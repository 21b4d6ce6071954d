/* The socket at which the command's processes register their shared memory. */
#include "host/run/pools.h"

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

/* This was added in Linux 6.5. */
#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77
#endif

/* Anyone can connect, so clients that send nothing must not use up the descriptors. */
#define CLIENTS_MAX 256u

/* Edge-triggered, so that a client that cannot be accepted does not keep kymo spinning. */
static bool add_to_epoll(const struct registry *registry, int descriptor)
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
            add_to_epoll(registry, registry->listener)) ||
           fail_with(diagnostics, "cannot open a socket for the agent: %s", strerror(errno));
}

static void drop_client(struct registry *registry, size_t index)
{
    int *client = &registry->clients.items[index];

    close(*client);
    memmove(client, client + 1, (--registry->clients.count - index) * sizeof *client);
}

void registry_close(struct registry *registry)
{
    while (registry->clients.count != 0)
        drop_client(registry, 0);
    if (registry->events >= 0)
        close(registry->events);
    if (registry->listener >= 0)
        close(registry->listener);
    free(registry->clients.items);
    free(registry->name);
}

/* A received descriptor shares the sender's file lock, and would keep it after the sender dies. */
static int reopen(int descriptor)
{
    char *path = format_text("/proc/self/fd/%d", descriptor);
    int own = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

    free(path);
    return own;
}

static int open_peer_pidfd(int client, pid_t pid)
{
    int process = -1;

    /* Unlike pidfd_open, this works for a process that has gone, and can still give its status. */
    if (getsockopt(client, SOL_SOCKET, SO_PEERPIDFD, &process, &(socklen_t){sizeof process}) == 0)
        return process;
    return open_pidfd(pid);
}

enum message_state {
    MESSAGE_PENDING,
    MESSAGE_REFUSED,
    MESSAGE_TAKEN
};

static enum message_state receive(const struct registry *registry, int client,
                                  struct registration *registration)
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
    ssize_t size = recvmsg(client, &message, MSG_CMSG_CLOEXEC);
    int descriptor = -1;
    struct ucred peer;

    if (size < 0)
        return errno == EAGAIN ? MESSAGE_PENDING : MESSAGE_REFUSED;
    if (rights.header.cmsg_type == SCM_RIGHTS && rights.header.cmsg_len == sizeof rights.bytes)
        memcpy(&descriptor, CMSG_DATA(&rights.header), sizeof descriptor);

    bool is_ours =
        size == sizeof handover &&
        memcmp(handover.token, registry->token, KYMO_RUN_TOKEN_SIZE) == 0 &&
        handover.kind < KYMO_HANDOVER_KINDS &&
        getsockopt(client, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0;

    bool is_pool = is_ours && handover.kind == KYMO_AGENT_POOL;

    if (is_ours)
        *registration = (struct registration){handover.kind, peer.pid, handover.parent,
                                              is_pool ? descriptor : reopen(descriptor),
                                              open_peer_pidfd(client, peer.pid)};
    if (descriptor >= 0 && !is_pool)
        close(descriptor);
    return is_ours ? MESSAGE_TAKEN : MESSAGE_REFUSED;
}

static bool accept_client(struct registry *registry)
{
    int client = accept4(registry->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

    if (client < 0)
        return false;
    if (registry->clients.count == CLIENTS_MAX)
        drop_client(registry, 0);
    *LIST_ADD(registry->clients) = client;
    add_to_epoll(registry, client);
    return true;
}

bool registry_take(struct registry *registry, struct registration *registration)
{
    struct epoll_event seen[8];

    while (epoll_wait(registry->events, seen, COUNT_OF(seen), 0) == COUNT_OF(seen))
        continue;
    /* A new client may be the same process again, so older clients are always read first. */
    do {
        for (size_t i = 0; i < registry->clients.count;) {
            enum message_state state = receive(registry, registry->clients.items[i], registration);

            if (state == MESSAGE_PENDING)
                i++;
            else
                drop_client(registry, i);
            if (state == MESSAGE_TAKEN)
                return true;
        }
    } while (accept_client(registry));
    return false;
}
