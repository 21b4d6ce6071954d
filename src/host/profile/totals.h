/*
 * What a kymo recording has besides its events: totals, the longest runs and delays, and what kymo
 * run added.
 */
#ifndef KYMO_HOST_PROFILE_TOTALS_H
#define KYMO_HOST_PROFILE_TOTALS_H

#include "host/decode/metadata.h"
#include "host/decode/recording.h"
#include "host/profile/shares.h"

/* An event and a note read the clock separately, so their times can differ by this much. */
#define SAME_MOMENT_NS 100000u

struct longest_run {
    /* This comes first, so that by_length_and_end can sort these too. */
    struct holdup run;
    bool is_in_events;
};

struct longest_runs {
    /* Sorted by length, and then by end. */
    LIST(struct longest_run) list;
    /* For each executor, the runs that are still to be emitted. queue_longest_runs fills this. */
    LIST(struct long_run_queue) queues;
};

void longest_runs_init(struct longest_runs *runs, const struct metadata *metadata);
void longest_runs_free(struct longest_runs *runs);

/* Marks the long run that matches a RUN_END event, if there is one. */
void match_longest_run(struct longest_runs *runs, uint32_t executor, uint64_t run_ticks,
                       uint64_t end_ns);

/* Returns the ticks of the run that ended then and overflowed 32 bits, or 0 if none was kept. */
uint64_t find_overlong_run(const struct longest_runs *runs, uint32_t executor, uint64_t end_ns);

struct run dated_run(const struct recording *recording, const struct holdup *run);

/* Queues each executor's long runs in time order, to be merged with the runs from events. */
void queue_longest_runs(struct longest_runs *runs);

/* Returns the executor's earliest queued run that no event has matched, or NULL. */
const struct holdup *peek_long_run(struct longest_runs *runs, uint32_t executor);

/* Removes the run that peek_long_run returned. */
void pop_long_run(struct longest_runs *runs, uint32_t executor);

/* These two add the row, and any before it, if need be. */
struct task *node_row(struct profile *profile, const struct metadata *metadata, uint32_t node);
struct executor *executor_row(struct profile *profile, const struct metadata *metadata,
                              uint32_t index);

/* For a live stream, where a name may come after its row was made. */
void refresh_names(struct profile *profile, const struct metadata *metadata);

/*
 * Replaces the figures from events with the totals, and adds the stalls that the events lack.
 * `last_end_ns` gives, for each row of executors, the time of its latest RUN_END event.
 */
void apply_totals(struct profile *profile, const struct recording *recording,
                  const struct longest_runs *runs, const uint64_t *last_end_ns,
                  struct diagnostics *diagnostics);

/* With a range, the totals give only the missing stalls and the time of kymo's own thread. */
void apply_totals_to_range(struct profile *profile, const struct recording *recording,
                           const struct longest_runs *runs, struct diagnostics *diagnostics);

void warn_of_limits_hit(const struct recording *recording, struct diagnostics *diagnostics);

/* The usual bound on the difference between an event's time and a note's. */
#define CLOCKS_DIFFER_NS 2000u

/* A long wake delay whose tasks' shares are being summed. */
struct open_delay {
    struct delay *delay;
    struct share_sums sums;
    bool has_ended;
};

static inline uint64_t end_of(const struct delay *delay)
{
    return delay->start_ns + delay->duration_ns;
}

struct delay_tracker {
    /* Sorted by start. Those from `begun` on have not begun, and those before `ended` are over. */
    LIST(struct open_delay) waits;
    size_t begun;
    size_t ended;
};

/* Puts the noted passes and wake delays that are over the threshold into the profile. */
void delays_init(struct delay_tracker *tracker, struct profile *profile,
                 const struct recording *recording);

/* A run has ended. `run` gives its own length, which may be less than the time since its start. */
void delays_take_run(struct delay_tracker *tracker, const struct run *run, uint64_t end_ns);

/* Takes any time but that of a run of the waiting task's executor. `runner` is the run's, or
 * NO_INDEX. */
void delays_take_stretch(struct delay_tracker *tracker, const struct stretch *stretch,
                         uint32_t runner);

/* A run begins, on an executor whose every hook has been seen since `known_since_ns`. */
void delays_take_begin(struct delay_tracker *tracker, uint32_t executor, uint32_t node, uint64_t ns,
                       uint64_t known_since_ns);

/* Estimates the shares that the events did not give. */
void delays_finish(struct delay_tracker *tracker, struct profile *profile,
                   const struct recording *recording, struct diagnostics *diagnostics);

void delays_free(struct delay_tracker *tracker);

/* Whether the agent made the executor for a thread that polled, but never had a run. */
bool is_false_executor(const struct metadata *metadata, uint32_t executor);

/*
 * Gives the stalls their samples and groups them, hides executors that were not loops, and counts
 * the stalls of processes that were left out.
 */
void apply_launch(struct profile *profile, const struct metadata *metadata);

#endif
