/*
 * What the RTEMS switch tracker and the kymo run tracker share: the timeline of slices, the range
 * filter, and the timing of calls.
 */
#ifndef KYMO_HOST_PROFILE_TRACKER_H
#define KYMO_HOST_PROFILE_TRACKER_H

#include "host/decode/recording.h"
#include "host/model/slice.h"
#include "host/profile/analysis.h"
#include "host/profile/counter_check.h"

struct timeline *timeline_open(struct slice_sink sink, struct time_range range);
void timeline_close(struct timeline *timeline);

/* With `holds_interrupts`, the run encloses the in-run interrupts emitted since the last run. */
void timeline_run(struct timeline *timeline, struct slice run, bool holds_interrupts);

/* It needs no kind. */
void timeline_state(struct timeline *timeline, struct slice state);

/* An interrupt that a processor or a thread is in. */
struct open_interrupt {
    uint64_t start_ns;
    uint64_t vector;
    /* Its entry was lost. */
    bool is_implied;
    /* Its time so far, without what was nested in it. */
    uint64_t own_ns;
};

typedef LIST(struct open_interrupt) interrupt_stack;

/* `level` is the number of interrupts that it is nested in. */
void timeline_enter_interrupt(interrupt_stack *stack, uint32_t level, const struct event *entry);

/* What the interrupts that are ending had interrupted. */
struct interrupt_place {
    struct attribution owner;
    bool is_in_run;
    uint64_t run_start_ns;
    /* The nesting level of this owner's outermost interrupt. */
    uint32_t first_level;
};

/* Ends the interrupts at `level` and deeper. `exit` is NULL if none was seen. */
void timeline_leave_interrupts(struct timeline *timeline, interrupt_stack *stack, uint32_t level,
                               struct interrupt_place place, uint64_t ns, const struct event *exit);

/* `index` is the caller's lane, or NO_INDEX for an outermost call. Returns the call's lane. */
uint32_t timeline_enter_call(struct timeline *timeline, uint32_t index, struct attribution owner,
                             uint64_t ns);

/* Ends the innermost call of the lane that `call` names. It needs no owner, start or depth. */
void timeline_leave_call(struct timeline *timeline, struct slice call);

/* Returns the wake-up's number, or 0 if it is a repeat or is outside the range. */
uint64_t timeline_wake(struct timeline *timeline, struct attribution waker, uint32_t woken_task,
                       uint64_t ns, bool is_repeat);

void timeline_gap(struct timeline *timeline, uint32_t executor, uint64_t start_ns, uint64_t end_ns,
                  uint64_t lost);

/* A run's own time, or its preempted time, measured against the range. It starts as zeros. */
struct range_time {
    uint64_t in_range_ns;
    /* The time up to the end of the range, including any before its start. */
    uint64_t so_far_ns;
};

static inline void add_range_time(struct range_time *time, struct time_range range,
                                  uint64_t start_ns, uint64_t end_ns)
{
    time->in_range_ns += overlap_with(range, start_ns, end_ns);
    time->so_far_ns += overlap_with((struct time_range){0, range.last_ns}, start_ns, end_ns);
}

/* A run, as far as it was seen. */
struct seen_run {
    struct run whole;
    struct range_time own;
    bool has_begin;
    bool has_end;
    /* Nothing preempted it, so its own time differs from its length only by rounding. */
    bool is_unbroken;
    /* See timeline_run. */
    bool holds_interrupts;
    uint32_t reason;
    uint64_t wake;
};

/* Gives the run to the timeline, which may be NULL. With a range, it also bills the part inside. */
void take_seen_run(struct profile *profile, struct timeline *timeline, const struct seen_run *run);

/* Sets the range. One that covers the process's whole life is ignored, so totals still apply. */
void range_filter_begin(struct profile *profile, const struct metadata *metadata,
                        struct time_range range);

/* Call this last. `last_ns` is the time of the last event. */
void range_filter_finish(struct profile *profile, const struct recording *recording,
                         uint64_t last_ns, struct diagnostics *diagnostics);

/* Whether the recording's totals give the figures. */
static inline bool uses_totals(const struct profile *profile, const struct recording *recording)
{
    return kept_sums(&recording->metadata.process) && !recording->is_live && !profile->is_filtered;
}

struct call {
    uint32_t function;
    /* This is set only if there is a timeline. */
    uint32_t lane;
    /* It is not a recursion, so its time counts towards the function's total. */
    bool is_outermost;
    uint64_t entered;
    uint64_t callee_ns;
};

/* Starts as zeros. */
struct call_stack {
    LIST(struct call) calls;
    /* Calls that were entered beyond the limits, and are billed to their caller. */
    uint64_t untracked;
};

struct call_tracker {
    struct profile *profile;
    /* May be NULL. */
    struct timeline *timeline;
    const struct metadata *metadata;
    struct id_map function_by_key;
    uint64_t open_calls;
    bool hit_limit;
};

/* The calls of `owner` begin at `owner_depth` of the stack. */
void enter_function(struct call_tracker *tracker, struct call_stack *stack,
                    const struct event *event, uint64_t clock, struct attribution owner,
                    size_t owner_depth);

/* Also ends the calls inside it, as after longjmp. False if the function was not open. */
bool exit_function(struct call_tracker *tracker, struct call_stack *stack,
                   const struct event *event, uint64_t clock);

/* Bills every open call for the part that was seen, up to `ns`, and frees the stack. */
void close_calls(struct call_tracker *tracker, struct call_stack *stack, uint64_t clock,
                 uint64_t ns);

/* Moves the calls from `depth` up onto another stack, with its own clock. */
void move_calls(struct call_stack *from, size_t depth, uint64_t from_clock, struct call_stack *to,
                uint64_t to_clock);

/* Adds the open functions to `out`, innermost first. */
void list_calls(const struct call_tracker *tracker, const struct call_stack *stack, code_list *out);

struct span_extent {
    bool has_begun;
    bool is_in_gap;
    uint64_t first_ns;
    uint64_t last_ns;
};

struct analysis {
    const struct recording *recording;
    struct diagnostics *diagnostics;
    struct profile profile;
    /* NULL unless an output wants slices. */
    struct timeline *timeline;
    struct call_tracker calls;
    struct id_map interrupt_by_vector;
    struct counter_check counter_check;
    bool is_counter_checked;
    struct span_extent *processors;
    /* Processors that are in a gap now, and when the latest gap ended. */
    uint32_t processors_in_gap;
    uint64_t last_gap_end_ns;
    /* When the first of them entered the gap, and how many events were lost in it. */
    uint64_t gap_start_ns;
    uint64_t lost_in_gap;
    /* While KYMO_CLASS_TASKS is off, the runs have a gap too. */
    bool are_tasks_off;
    uint64_t tasks_off_ns;
    /* Only one of these is set: `switches` for RTEMS, or `runs` for kymo. */
    struct switch_tracker *switches;
    struct run_tracker *runs;
};

/* Returns the interrupt's position in the profile, and adds it if it is new. */
uint32_t interrupt_row(struct analysis *analysis, uint64_t vector);

static inline void count_interrupt(struct analysis *analysis, uint64_t vector, uint64_t own_ns)
{
    uint32_t index = id_map_get(&analysis->interrupt_by_vector, vector);

    if (index == NO_INDEX)
        index = interrupt_row(analysis, vector);

    struct interrupt *interrupt = &analysis->profile.interrupts.items[index];

    interrupt->count++;
    interrupt->total_ns += own_ns;
    interrupt->max_ns = later_of(interrupt->max_ns, own_ns);
}

/* Counts the interrupts at `level` and deeper, which end at `ns`. `exit` is NULL if none was seen.
 */
void count_interrupts(struct analysis *analysis, const interrupt_stack *stack, uint32_t level,
                      uint64_t ns, const struct event *exit);

/* Call this once the profile has its duration. */
void finish_interrupts(struct analysis *analysis);

/* For ROLE_SPAN_BEGIN and ROLE_SPAN_END. */
void track_span(struct analysis *analysis, const struct event *event);

void track_tasks_class(struct analysis *analysis, bool is_off, uint64_t ns);
void finish_gaps(struct analysis *analysis);

/* Whether anything since `ns` may have happened on a processor whose events were lost. */
static inline bool has_gap_since(const struct analysis *analysis, uint64_t ns)
{
    return analysis->processors_in_gap > 0 || analysis->last_gap_end_ns > ns;
}

/* Takes ROLE_FATAL_SOURCE or ROLE_FATAL_CODE. Returns true if the event becomes the cause. */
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
