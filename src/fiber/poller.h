/* A group's epoll, and the eventfd with which other threads wake it. */
#ifndef KYMO_FIBER_POLLER_H
#define KYMO_FIBER_POLLER_H

#include "fiber/group.h"

#include <sys/epoll.h>

#define BATCH_EVENTS 256

/* The epoll data of the two events that belong to no descriptor of the program's. */
#define WAKE_EVENT UINT64_MAX
#define FILE_RING_EVENT (UINT64_MAX - 1)

struct poll_batch {
    int count;
    struct epoll_event events[BATCH_EVENTS];
};

/* In switch.S: epoll_pwait or epoll_pwait2 with no signal mask. An error is a negative errno. */
long kymo_bare_wait(long epoll, struct epoll_event *events, long room, long timeout, long call);

int kymo_open_poller(struct group *group);
void kymo_close_poller(struct group *group);

/* These two are for the group's thread, and not under its lock. A deadline of 0 does not wait. */
void kymo_poll(struct group *group, uint64_t deadline, struct poll_batch *batch);
void kymo_deliver(struct group *group, const struct poll_batch *batch);

#endif
