/* Merges the lanes of a live stream, up to a time that no event still to come is likely to precede.
 */
#ifndef KYMO_HOST_LIVE_MERGE_H
#define KYMO_HOST_LIVE_MERGE_H

#include "host/decode/live_cpu_stream.h"

/* How far one processor's chunks may trail another's on the way here. */
#define LIVE_LAG_NS UINT64_C(500000000)

struct sighting {
    uint64_t wall_ns;
    /* The latest time that the stream had told of by then. */
    uint64_t stream_ns;
};

struct live_merge {
    const struct recording *recording;
    /* By processor. */
    struct live_lane *lanes;
    /* Of the last LIVE_LAG_NS, after the latest that is older. */
    LIST(struct sighting) sightings;
    uint64_t last_ns;
    struct progress progress;
    LIST(struct event) events;
};

void live_merge_init(struct live_merge *merge, const struct recording *recording);

/* Replaces `events` with those whose turn has come; with all, if `is_urgent`. */
void live_merge_advance(struct live_merge *merge, uint64_t wall_ns, bool is_urgent);

void live_merge_free(struct live_merge *merge);

#endif
