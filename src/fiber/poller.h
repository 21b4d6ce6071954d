/* A group's epoll, and the doorbell that other threads wake it with. */
#ifndef KYMO_FIBER_POLLER_H
#define KYMO_FIBER_POLLER_H

#include "fiber/group.h"

#include <sys/epoll.h>

#define BATCH_EVENTS 256

/* The data of two events that are no descriptor's of the program. */
#define DOORBELL_EVENT UINT64_MAX
#define FILE_RING_EVENT (UINT64_MAX - 1)

struct poll_batch {
    int count;
    struct epoll_event events[BATCH_EVENTS];
};

int kymo_open_poller(struct group *group);
void kymo_close_poller(struct group *group);

/* These two are for the group's thread, and not under its lock. A deadline of 0 does not wait. */
void kymo_poll(struct group *group, uint64_t deadline, struct poll_batch *batch);
void kymo_deliver(struct group *group, const struct poll_batch *batch);

#endif
