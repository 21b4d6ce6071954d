/*
 * Gives one processor's items their times. A stretch runs from one anchor or gap to the next, and
 * cannot be dated before its end is known, so a second cursor goes ahead to find it.
 */
#ifndef KYMO_HOST_DECODE_TIMESTAMPS_H
#define KYMO_HOST_DECODE_TIMESTAMPS_H

#include "host/decode/repair.h"

/* Nanoseconds in a tick, in 32.32 fixed point. */
typedef uint64_t tick_scale;

struct stretch {
    uint64_t items;
    /* The time, and the counter, of its first item that has one. */
    uint64_t start_ns;
    uint32_t start_time;
    /* That of its closing anchor, if it needs a repair. */
    uint64_t end_ns;
    tick_scale scale;
    /* In a kymo stream: the counter stepped back, so its gaps add up to whole wraps too many. */
    bool steps_back;
    bool needs_repair;
    struct repair repair;
};

struct dating {
    const struct recording *recording;
    struct diagnostics *diagnostics;
    uint32_t processor;
    struct item_cursor ahead;
    bool has_seen_anchor;
    /* The cursor is just past an anchor, which opens the next stretch. */
    bool at_anchor;
    uint64_t anchor_ns;
    /* The counter at the latest item that the cursor passed, and for a gap, its time. */
    uint32_t last_time;
    uint64_t last_ns;
    /* Added to anchors since uptime went backwards. */
    uint64_t shift_ns;
    /* A live stream paused inside a stretch, so the next goes on from `last_time` and `last_ns`. */
    bool resumes;
    /* Whether a stretch between anchors has agreed with the counter, and whether one has not. */
    bool counter_was_right;
    bool counter_was_wrong;
};

void dating_init(struct dating *dating, const struct recording *recording, uint32_t processor,
                 struct item_reader *reader, struct diagnostics *diagnostics);

/* Dates the stretch that begins at `start`, which must follow the one before, and have items. */
void date_stretch(struct dating *dating, const struct item_cursor *start, struct stretch *stretch);

static inline uint64_t scale_ticks(uint64_t ticks, tick_scale scale)
{
    return (uint64_t)((__uint128_t)ticks * scale >> 32);
}

#endif
