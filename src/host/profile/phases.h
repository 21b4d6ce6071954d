/* What each executor of a kymo recording is doing, as its events tell. */
#ifndef KYMO_HOST_PROFILE_PHASES_H
#define KYMO_HOST_PROFILE_PHASES_H

#include "host/profile/delays.h"
#include "host/profile/range_filter.h"

struct executor_state {
    enum kymo_phase phase;
    uint64_t since;
    uint32_t node;
    uint64_t task_id;
    bool saw_begin;
    /* Events may be missing after `seen_ns`, so the run is known to last only that long. */
    bool is_cut;
    uint64_t seen_ns;
    /* The position among the writers of the thread that called its latest hook, or NO_INDEX. */
    uint32_t writer;
    uint64_t last_end_ns;
    /* None of its hooks after this is missing. */
    uint64_t known_since_ns;
    /* The rest is for a timeline or a cut. The wake-up that led to the run, and what preempted it.
     */
    uint64_t wake;
    struct cut_time preempted;
    /* The end of the latest run that was handed on. */
    uint64_t told_until_ns;
};

struct phases {
    const struct recording *recording;
    struct profile *profile;
    /* May be NULL. */
    struct timeline *timeline;
    LIST(struct executor_state) executors;
    struct longest_runs longest;
    bool has_overlong_run;
    struct delay_tracker delays;
};

/* A hook's event, with what the event before it adds. */
struct hook {
    enum role role;
    uint64_t ns;
    uint32_t executor;
    uint32_t node;
    uint32_t writer;
    uint64_t task_id;
    bool has_length;
    uint64_t run_ticks;
    /* For an end, of enum kymo_reason. */
    uint32_t reason;
    /* It takes back the open run. */
    bool is_void;
};

/* Whether each run matters, and not only the sums. */
static inline bool follows_each_run(const struct phases *phases)
{
    return phases->timeline != NULL || phases->profile->is_cut;
}

void phases_free(struct phases *phases);

/* Adds the executor if need be. */
struct executor_state *phase_of(struct phases *phases, uint32_t executor);

void take_hook(struct phases *phases, const struct hook *hook);

/* Takes an interrupt out of idle or overhead time. A run's own length already lacks it. */
void take_interrupt(struct phases *phases, uint32_t index, uint64_t start_ns, uint64_t end_ns);

/* The executor's hooks after `seen_ns` may be missing. */
void cut_phase(struct phases *phases, uint32_t executor, uint64_t seen_ns);

/* Ends the executor's present phase, other than by the end of a run. */
void close_phase(struct phases *phases, uint32_t index, uint64_t ns, bool is_last);

/* Takes a run that a note tells of as open, unless events show that it has ended since. */
void take_open_run(struct phases *phases, const struct holdup *noted);

/* These two are in phases_end.c. */

/* Ends every phase that was not cut at `last_ns`, and applies the recording's totals. */
void phases_finish(struct phases *phases, uint64_t last_ns, struct diagnostics *diagnostics);

/* The same for a copy of them, while the stream goes on. Its notes are ahead of its events. */
void phases_finish_early(struct phases *phases, const struct progress *progress,
                         struct diagnostics *diagnostics);

#endif
