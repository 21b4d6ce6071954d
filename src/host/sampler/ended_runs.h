/*
 * What a watcher reads of a live region besides its executors: runs that ended, and names.
 *
 * Under a threshold of 50 ms, once a process has had 1,024 longer runs, a stall that is over before
 * kymo looks has no part in the sums. One that it saw may be summed with the length that it last
 * saw.
 */
#ifndef KYMO_HOST_SAMPLER_ENDED_RUNS_H
#define KYMO_HOST_SAMPLER_ENDED_RUNS_H

#include "host/model/stall.h"
#include "host/region/watch.h"
#include "host/util/id_map.h"

uint64_t watched_ns(const struct watch *watch, uint64_t ticks);

/* It starts as zeros. */
struct run_cursor {
    /* By slot, the version at which it was read: of the longest runs, and of the latest stalls. */
    LIST(uint32_t) versions[2];
    /* How many stalls the region had counted. */
    uint32_t stall_count;
    /* The keys of the latest runs that were taken, since a run can be in both tables. */
    struct id_map taken[2];
};

typedef LIST(struct run) run_list;

/* The runs over the threshold that ended since the last call, in order. The caller frees them. */
run_list take_ended_runs(struct run_cursor *cursor, const struct watch *watch,
                         uint64_t threshold_ns);
void run_cursor_free(struct run_cursor *cursor);

/* The uptime at which the latest run that is open became a stall, or 0. */
uint64_t latest_open_stall_ns(const struct watch *watch, uint64_t threshold_ns);

/* The uptime at which the latest stall ended, or 0. */
uint64_t latest_ended_stall_ns(const struct watch *watch, uint64_t threshold_ns);

/* A node's name, as the report has it. The caller frees it. */
char *watched_task_name(const struct watch *watch, uint32_t node);

/* The same for an executor, but NULL if it has no name. */
char *watched_executor_name(const struct watch *watch, uint32_t executor);

#endif
