/*
 * Merges numbered inputs by time, with a tournament tree. It gives the input whose next event is
 * the earliest, or of several the one with the lowest number. It is inline, as it runs per event.
 */
#ifndef KYMO_HOST_DECODE_MERGE_H
#define KYMO_HOST_DECODE_MERGE_H

#include "host/util/memory.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* The time is in the upper half, and the input's number in the lower. */
typedef __uint128_t merge_key;

#define MERGE_NO_EVENT (~(merge_key)0)

struct merge {
    size_t inputs;
    /* Node n has the smaller key of nodes 2n and 2n + 1. The leaves begin at node `inputs`. */
    merge_key *nodes;
};

/* No input has an event at first. Free `nodes` afterwards. */
static inline struct merge merge_init(size_t inputs)
{
    size_t size = 2 * (inputs + 1) * sizeof(merge_key);

    return (struct merge){inputs, memset(allocate(1, size), 0xff, size)};
}

static inline void merge_set_key(struct merge *merge, size_t input, merge_key key)
{
    merge_key *nodes = merge->nodes;

    for (size_t node = merge->inputs + input; node > 1; node /= 2) {
        nodes[node] = key;
        key = nodes[node ^ 1] < key ? nodes[node ^ 1] : key;
    }
    nodes[1] = key;
}

/* Sets the time of an input's next event. */
static inline void merge_set(struct merge *merge, size_t input, uint64_t ns)
{
    merge_set_key(merge, input, (merge_key)ns << 64 | input);
}

static inline void merge_remove(struct merge *merge, size_t input)
{
    merge_set_key(merge, input, MERGE_NO_EVENT);
}

/* False if no input has an event. */
static inline bool merge_first(const struct merge *merge, size_t *input)
{
    *input = (size_t)merge->nodes[1];
    return *input != SIZE_MAX;
}

/* UINT64_MAX if no input has an event. */
static inline uint64_t merge_first_ns(const struct merge *merge)
{
    return (uint64_t)(merge->nodes[1] >> 64);
}

#endif
