/* Pairs wake-ups with runs: for the delays where no totals have them, and for a timeline. */
#ifndef KYMO_HOST_PROFILE_WAKES_H
#define KYMO_HOST_PROFILE_WAKES_H

#include "host/profile/tracker.h"

#define TIED_BEGINS_MAX 32u

struct pending_wake {
    uint64_t key;
    uint64_t ns;
    /* The timeline's, or 0. */
    uint64_t number;
};

struct wakes {
    struct analysis *analysis;
    struct id_map by_key;
    LIST(struct pending_wake) pending;
    /* The runs that began at `tied_ns` with no wake-up before them. */
    uint64_t tied_ns;
    size_t tied_count;
    struct tied_begin {
        uint64_t key;
        uint32_t ring;
    } tied[TIED_BEGINS_MAX];
};

void wakes_take_wake(struct wakes *wakes, uint32_t node, uint64_t task_id,
                     const struct event *event, struct attribution waker);

/* Returns the timeline's number for the wake-up that led to the run, or 0. */
uint64_t wakes_take_begin(struct wakes *wakes, uint32_t node, uint64_t task_id,
                          const struct event *event);
void wakes_take_task_end(struct wakes *wakes, uint64_t task_id);

/* Forgets every wake-up that has not led to a run, and frees all. */
void wakes_clear(struct wakes *wakes);

#endif
