/* What a watcher reads of a live region besides its executors: runs that ended, and names. */
#ifndef KYMO_HOST_SAMPLER_ENDED_RUNS_H
#define KYMO_HOST_SAMPLER_ENDED_RUNS_H

#include "host/decode/noted_stalls.h"
#include "host/region/watch.h"

uint64_t watched_ns(const struct watch *watch, uint64_t ticks);

/* It starts as zeros. */
struct run_cursor {
    /* By slot, the version at which it was read: of the longest runs, and of the latest stalls. */
    LIST(uint32_t) versions[2];
};

struct ended_run {
    /* It has no explanation. */
    struct noted_stall stall;
    uint64_t end_ns;
};

typedef LIST(struct ended_run) ended_runs;

/* Adds the runs over the threshold that the region has noted since the last call, by their ends. */
void take_ended_runs(struct run_cursor *cursor, const struct watch *watch, uint64_t stall_ns,
                     ended_runs *runs);
void run_cursor_free(struct run_cursor *cursor);

/* The uptime at which the latest run that is open became a stall, or 0. */
uint64_t latest_open_stall_ns(const struct watch *watch, uint64_t stall_ns);

/* The uptime at which the latest stall ended, or 0. */
uint64_t latest_ended_stall_ns(const struct watch *watch, uint64_t stall_ns);

/* Of a node or an executor, as the report has it. The caller frees it. */
char *watched_name(const struct watch *watch, enum kymo_note_kind kind, uint32_t number);

#endif
