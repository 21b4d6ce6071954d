/* Wake delays from events, for a stream that has no totals. */
#ifndef KYMO_HOST_WAKES_H
#define KYMO_HOST_WAKES_H

#include "host/analyse/tracker.h"

struct pending_wake {
    uint64_t key;
    uint64_t ns;
};

struct wakes {
    struct analysis *analysis;
    struct id_map by_key;
    LIST(struct pending_wake) pending;
};

void wakes_take_wake(struct wakes *wakes, uint32_t node, uint64_t task_id, uint64_t ns);
void wakes_take_begin(struct wakes *wakes, uint32_t node, uint64_t task_id, uint64_t ns);
void wakes_take_task_end(struct wakes *wakes, uint64_t task_id);

/* Forgets every wake-up that has not led to a run, and frees all. */
void wakes_clear(struct wakes *wakes);

#endif
