/* What the two ways of following tasks share: RTEMS's thread switches, and kymo's runs. */
#ifndef KYMO_HOST_PROFILE_TRACKER_H
#define KYMO_HOST_PROFILE_TRACKER_H

#include "host/profile/analysis.h"
#include "host/profile/calls.h"
#include "host/profile/range_filter.h"

struct span_extent {
    bool has_begun;
    bool is_blind;
    uint64_t first_ns;
    uint64_t last_ns;
};

struct analysis {
    const struct recording *recording;
    struct diagnostics *diagnostics;
    struct profile profile;
    /* NULL if nobody wants slices. */
    struct timeline *timeline;
    struct call_tracker calls;
    struct span_extent *processors;
    /* Processors that are in a gap now, and when the latest gap ended. */
    uint32_t blind_processors;
    uint64_t last_gap_end_ns;
    /* Since when any has been in a gap, and what they lost in it. */
    uint64_t gap_start_ns;
    uint64_t lost_in_gap;
    /* Of KYMO_CLASS_TASKS, which makes a gap in the runs too. */
    bool are_tasks_off;
    uint64_t tasks_off_ns;
    /* One of the two. */
    struct switch_tracker *switches;
    struct run_tracker *runs;
};

/* For ROLE_SPAN_BEGIN and ROLE_SPAN_END. */
void track_span(struct analysis *analysis, const struct event *event);

void track_tasks_class(struct analysis *analysis, bool is_off, uint64_t ns);
void finish_gaps(struct analysis *analysis);

/* Whether anything since `ns` may have happened on a processor whose events were lost. */
static inline bool has_gap_since(const struct analysis *analysis, uint64_t ns)
{
    return analysis->blind_processors > 0 || analysis->last_gap_end_ns > ns;
}

/* For ROLE_FATAL_SOURCE and ROLE_FATAL_CODE. True if this event now stands as the cause. */
bool track_fatal(struct fatal *fatal, const struct event *event, uint32_t task);

struct switch_tracker *switches_open(struct analysis *analysis);
void switches_feed(struct switch_tracker *tracker, const struct event *events, size_t count,
                   struct attribution *attributions);
void switches_peek(const struct switch_tracker *tracker, const struct progress *progress,
                   struct profile *profile, struct diagnostics *diagnostics);
void switches_finish(struct switch_tracker *tracker);
void switches_close(struct switch_tracker *tracker);

struct run_tracker *runs_open(struct analysis *analysis);
void runs_feed(struct run_tracker *tracker, const struct event *events, size_t count,
               struct attribution *attributions);
void runs_peek(const struct run_tracker *tracker, const struct progress *progress,
               struct profile *profile, struct diagnostics *diagnostics);
void runs_finish(struct run_tracker *tracker);
void runs_close(struct run_tracker *tracker);

#endif
