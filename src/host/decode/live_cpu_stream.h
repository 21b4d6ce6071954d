/* One processor of a stream that is still arriving: items wait here for a time, then for a turn. */
#ifndef KYMO_HOST_DECODE_LIVE_CPU_STREAM_H
#define KYMO_HOST_DECODE_LIVE_CPU_STREAM_H

#include "host/decode/cpu_stream.h"

/* Starts as zeros. */
struct live_lane {
    /* NULL until it has had items. */
    struct lane *lane;
    /* The count of all its items, and when that last grew, by this machine's clock. */
    uint64_t heard_items;
    uint64_t heard_ns;
    LIST(struct extent) waiting;
    uint64_t waiting_since_ns;
    /* The first `searched` of the waiting items have no anchor, and end at this counter value. */
    uint64_t searched;
    uint32_t last_time;
    bool ends_in_low;
    /* They have a gap that may be the counter stepping back. */
    bool is_suspect;
    /* Dated, of which the first `taken` have been handed on. */
    LIST(struct event) events;
    size_t taken;
};

/*
 * Takes over the extents in the processor's list, and dates those that need not wait for an anchor;
 * all of them, if `is_urgent`.
 */
void live_lane_advance(struct live_lane *live, struct recording *recording, uint32_t processor,
                       struct item_reader *reader, uint64_t wall_ns, bool is_urgent);

void live_lane_free(struct live_lane *live);

#endif
