/*
 * Gives one processor's items their times. An item has only the low bits of a counter, and an
 * anchor (UPTIME_LOW, then UPTIME_HIGH) has the full uptime. An interval runs from one anchor or
 * gap to the next. Its times depend on how it ends, so a second cursor reads ahead to find that. A
 * delta is the difference between the counters of two consecutive items.
 */
#ifndef KYMO_HOST_DECODE_TIMESTAMPS_H
#define KYMO_HOST_DECODE_TIMESTAMPS_H

#include "host/decode/recording.h"

/* Follows switches and interrupts, to tell whether a delta was spent in the idle thread. */
struct idle_tracker {
    bool in_idle_thread;
    uint32_t interrupts;
};

/* How to change an interval's deltas, so that they add up to the time between its anchors. */
struct repair {
    /* The counter stepped back in each delta over this, and in so many that equal it. */
    uint32_t step_back_delta;
    uint64_t equal_steps_back;
    /* Ticks to add to the first delta that equals `longest_delta`. */
    uint32_t longest_delta;
    uint64_t longest_extra;
    /* Ticks to share among the idle deltas, in proportion to their length. */
    uint64_t idle_extra;
    uint64_t idle_ticks;
    uint64_t idle_ticks_seen;
    struct idle_tracker idle;
    /* All the extra ticks, if no switch or interrupt in the interval shows where they went. */
    uint64_t missed_in_place;
};

struct interval {
    uint64_t items;
    /* The time and the counter of its first item that has a time. */
    uint64_t start_ns;
    uint32_t start_time;
    /* The time of its closing anchor, if it needs a repair. */
    uint64_t end_ns;
    /* Nanoseconds in a tick, in 32.32 fixed point. */
    uint64_t scale;
    /* In a kymo stream: the counter stepped back, so the deltas add up to whole wraps too many. */
    bool steps_back;
    bool needs_repair;
    struct repair repair;
};

struct timestamper {
    const struct recording *recording;
    struct diagnostics *diagnostics;
    uint32_t processor;
    struct item_cursor ahead;
    bool has_seen_anchor;
    /* The cursor is just past an anchor, which opens the next interval. */
    bool at_anchor;
    uint64_t anchor_ns;
    /* The counter and the time of the latest item that the cursor has passed. */
    uint32_t last_time;
    uint64_t last_ns;
    /* Added to every anchor after uptime has gone backwards. */
    uint64_t shift_ns;
    /* A live stream paused inside an interval, so the next continues from the latest item. */
    bool resumes;
    /* Whether any interval between anchors has agreed with the counter, and whether any has not. */
    bool counter_was_right;
    bool counter_was_wrong;
};

/* Times the interval at `start`, which must have items and follow the previous interval. */
void next_interval(struct timestamper *timestamper, const struct item_cursor *start,
                   struct interval *interval);

/*
 * counter_repair.c. Compares `ticks`, the sum of the interval's deltas, with its anchors. If they
 * disagree, this warns, sets the interval's repair or scale, and returns true.
 */
bool plan_repair(const struct timestamper *timestamper, const struct item_cursor *start,
                 uint64_t ticks, struct interval *interval);

/* Returns the true ticks before an event. Call it for each event that has a time, in order. */
int64_t repaired_delta(struct repair *repair, uint32_t delta, enum role role, uint64_t data);

static inline uint32_t counter_delta(uint32_t from, uint32_t to)
{
    return (to - from) & KYMO_TIME_MASK;
}

static inline uint64_t scale_ticks(uint64_t ticks, uint64_t scale)
{
    return (uint64_t)((__uint128_t)ticks * scale >> 32);
}

#endif
