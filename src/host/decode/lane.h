/* One processor's events, with their times, in batches. */
#ifndef KYMO_HOST_LANE_H
#define KYMO_HOST_LANE_H

#include "host/decode/dating.h"

#define LANE_EVENTS 256u

struct lane {
    struct item_cursor cursor;
    struct dating dating;
    /* Its count of items goes down as they are read. */
    struct stretch stretch;
    /* Since the start of the stretch. Below zero only while the counter has stepped back. */
    int64_t ticks;
    uint32_t last_time;
    uint64_t last_ns;
    bool in_span;
    bool has_ended;
    /* One more, for a reader's end marker. */
    struct event events[LANE_EVENTS + 1];
};

void lane_init(struct lane *lane, const struct recording *recording, uint32_t processor,
               struct item_reader *reader, struct diagnostics *diagnostics);

/* Refills `events`, and returns how many there are: 0 at the end. Time never goes back. */
size_t lane_fill(struct lane *lane);

#endif
