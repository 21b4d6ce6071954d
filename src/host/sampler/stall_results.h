/* The stalls that a watcher has found: it has them named, announces them, and keeps them. */
#ifndef KYMO_HOST_SAMPLER_STALL_RESULTS_H
#define KYMO_HOST_SAMPLER_STALL_RESULTS_H

#include "host/decode/metadata.h"
#include "host/sampler/stall_sampler.h"
#include "host/sampler/watcher.h"

/* A stall that is being named. */
struct pending_stall {
    struct naming_job *job;
    uint32_t problems;
    /* It is an earlier result for a stall that has ended since. */
    bool is_outdated;
};

struct stall_results {
    struct sampler *sampler;
    const struct watch *watch;
    struct watcher_options options;
    /* These two are oldest first. */
    LIST(struct pending_stall) pending;
    stall_list recent;
    struct stall_table table;
    /* The first reading, those on either side of each step, and the latest. */
    clock_list clocks;
    bool has_news;
};

struct stall_results stall_results_open(struct sampler *sampler, const struct watch *watch,
                                        struct watcher_options options);
void stall_results_close(struct stall_results *results);

/* Starts to name the sampler's run, which is as it is to be kept. */
void add_ended_run(struct stall_results *results, struct stall_sampler *sampler);

/* Takes over a job whose result is no longer wanted. */
void discard_naming(struct stall_results *results, struct naming_job *job);

/* Announces and keeps the stalls that have been named, or with `waits` all of them. */
void collect_named_stalls(struct stall_results *results, bool waits);

void announce_stall(const struct stall_results *results, const struct stall *stall);

/* Most problems matter only if they left the stall without a stack. */
uint32_t relevant_problems(const struct stall *stall, uint32_t problems);

/* Call this at each look, so that each stall gets its time of day. */
void read_time_of_day(struct stall_results *results);
void note_host_and_clocks(const struct stall_results *results, struct note_list *notes);

#endif
