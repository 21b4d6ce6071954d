/* The long runs that the recorder keeps outside the rings, and which of them events have too. */
#ifndef KYMO_HOST_PROFILE_LONGEST_RUNS_H
#define KYMO_HOST_PROFILE_LONGEST_RUNS_H

#include "host/decode/recording.h"
#include "host/model/profile.h"

/* An event and a note date one moment by different readings of the clock. */
#define SAME_MOMENT_NS 100000u

struct longest_run {
    /* First, so that by_length_and_end orders these too. */
    struct holdup run;
    bool is_in_events;
};

struct longest_runs {
    /* By length, and within it by end. */
    LIST(struct longest_run) list;
    /* Only after longest_runs_line_up: by executor, those that were not recalled yet. */
    LIST(struct recall_queue) queues;
};

void longest_runs_init(struct longest_runs *runs, const struct metadata *metadata);
void longest_runs_free(struct longest_runs *runs);

/* Marks the run that a RUN_END event tells of, if it is one of them. */
void match_longest_run(struct longest_runs *runs, uint32_t executor, uint64_t run_ticks,
                       uint64_t end_ns);

/* The ticks of the run that ended then and had too many for 32 bits, or 0 if none is remembered. */
uint64_t find_overlong_run(const struct longest_runs *runs, uint32_t executor, uint64_t end_ns);

struct run dated_run(const struct recording *recording, const struct holdup *run);

/* Readies them to be taken in time order, among the runs that events have. */
void longest_runs_line_up(struct longest_runs *runs);

/* The executor's earliest that no event has told of so far, or NULL. */
const struct holdup *next_to_recall(struct longest_runs *runs, uint32_t executor);

/* Moves on from that one. */
void drop_recalled(struct longest_runs *runs, uint32_t executor);

#endif
