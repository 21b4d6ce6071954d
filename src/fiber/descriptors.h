/*
 * What the runtime knows of each descriptor, and who waits for it.
 *
 * Registrations are edge-triggered. A socket from kymo_accept or kymo_connect is "owned": it will
 * be closed through kymo_close, so its registration is made once. Any other may have been closed
 * and its number used again, so each wait registers it anew.
 */
#ifndef KYMO_FIBER_DESCRIPTORS_H
#define KYMO_FIBER_DESCRIPTORS_H

#include "fiber/group.h"

struct descriptor {
    spinlock lock;
    /* The lock guards every field. Those that are stored atomically may be read without it. */
    uint32_t closes;
    /*
     * Events carry this, to tell apart those of an older file that had this number and is still
     * open.
     */
    uint32_t generation;
    bool is_owned;
    /* The socket is TCP, with no hang-up or urgent data seen, so a short read has emptied it. */
    bool short_read_drains;
    /* The group that did such a read and has had no event since, plus one. */
    uint16_t drained_by;
    /* The group that waited last. */
    uint16_t last_group;
    struct list watches;
    uint64_t registered[KYMO_GROUPS / 64];
};

/* NULL for a number that no descriptor can have, and without memory. */
struct descriptor *kymo_descriptor_of(int number);

/* Marks a socket that has just been connected as owned. False without memory. */
bool kymo_own_descriptor(int number, bool is_tcp);

/*
 * As kymo_wait_descriptor. With `has_failed`, the caller has just found it not ready, so an edge is
 * sure to come.
 */
int kymo_await(int number, int events, int cancel_number, uint64_t deadline, bool has_failed);

/* For the poller. */
void kymo_descriptor_event(struct group *group, uint64_t data, uint32_t events);
void kymo_forget_registrations(const struct group *group);

/* Prefetches the watch that an event will need. It is on a stack that may have left the cache. */
void kymo_prefetch_event(uint64_t data);

#endif
