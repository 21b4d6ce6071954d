/* Figures for a range of time, which come from its events, and never from totals. */
#ifndef KYMO_HOST_PROFILE_RANGE_FILTER_H
#define KYMO_HOST_PROFILE_RANGE_FILTER_H

#include "host/decode/recording.h"
#include "host/profile/timeline.h"

/* Of a run's own time, or of what preempted it. It starts as zeros. */
struct cut_time {
    uint64_t in_range_ns;
    /* Up to the end of the range. */
    uint64_t so_far_ns;
};

static inline void add_cut_time(struct cut_time *time, struct time_range range, uint64_t start_ns,
                                uint64_t end_ns)
{
    time->in_range_ns += overlap_with(range, start_ns, end_ns);
    time->so_far_ns += overlap_with((struct time_range){0, range.last_ns}, start_ns, end_ns);
}

/* A run, as far as it was seen. */
struct seen_run {
    struct run whole;
    struct cut_time own;
    bool has_begin;
    bool has_end;
    /* Nothing preempted it, so its own time differs from its length only by rounding. */
    bool is_unbroken;
    /* As for timeline_run. */
    bool holds_interrupts;
    uint32_t reason;
    uint64_t wake;
};

/* Gives the run to the timeline, which may be NULL, and in a cut bills its part of the range. */
void take_seen_run(struct profile *profile, struct timeline *timeline, const struct seen_run *run);

/* A range that holds a process's whole life cuts nothing from it, so its totals stand. */
void cut_begin(struct profile *profile, const struct metadata *metadata, struct time_range range);

/* After all else. `last_ns` is the time of the last event. */
void cut_finish(struct profile *profile, const struct recording *recording, uint64_t last_ns,
                struct diagnostics *diagnostics);

/* Whether the recording's totals give the figures. */
static inline bool uses_totals(const struct profile *profile, const struct recording *recording)
{
    return recording->metadata.process.has_totals && !recording->is_live && !profile->is_cut;
}

#endif
