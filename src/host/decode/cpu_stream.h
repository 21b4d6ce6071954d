/* One processor's events, with their times, in batches. */
#ifndef KYMO_HOST_DECODE_CPU_STREAM_H
#define KYMO_HOST_DECODE_CPU_STREAM_H

#include "host/decode/timestamps.h"

#define LANE_EVENTS 1024u

struct lane {
    struct item_cursor cursor;
    struct dating dating;
    /* Its count of items goes down as they are read. */
    struct stretch stretch;
    /* Since the start of the stretch. Below zero only while the counter has stepped back. */
    int64_t ticks;
    uint32_t last_time;
    uint64_t last_ns;
    /* Events with any of these are left out. */
    unsigned unwanted_traits;
    unsigned batch_traits;
    bool in_span;
    bool has_ended;
    /* The end of its items is only a pause, and ends no span. */
    bool is_live;
    /* No event in this batch or after it concerns another processor before this time. */
    uint64_t local_until_ns;
    struct event events[LANE_EVENTS];
};

void lane_init(struct lane *lane, const struct recording *recording, uint32_t processor,
               struct item_reader *reader, struct diagnostics *diagnostics);

/* For a live lane that has ended: its processor's list now holds the extents that come next. */
void lane_resume(struct lane *lane);

/* Refills `events`, and returns how many there are: 0 at the end. Time never goes back. */
size_t lane_fill(struct lane *lane);

#endif
