/*
 * One row of the page's timeline. At a level, slices that are shorter than 2^level ns and start in
 * the same such stretch become one block. A first walk counts the items that each level would
 * leave, and a second makes those of one level. Slices near a focus stay as they are.
 */
#ifndef KYMO_HOST_HTML_STRIP_H
#define KYMO_HOST_HTML_STRIP_H

#include "host/util/memory.h"

#include <stdbool.h>
#include <stdint.h>

#define LEVELS 65u
#define NAMES_IN_BLOCK 32u

/* Times count from the timeline's origin. */
struct piece {
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t own_ns;
    /* Any number that stands for its name. */
    uint64_t name;
};

struct strip_item {
    /* Of a block, `name` is that with the most time. */
    struct piece piece;
    uint64_t count;
    uint64_t named_ns;
};

struct focus {
    uint64_t ns;
    /* So many slices stay on each side of it. */
    uint64_t reach;
};

/* Starts as zeros. */
struct strip {
    /* Before the first walk, in any order. After it, as places among the slices. */
    LIST(struct focus) foci;
    LIST(struct kept_stretch) kept;
    size_t next;
    uint64_t count;
    struct piece last;
    /* The last item is a block that may grow, and these are its names. */
    bool is_open;
    LIST(struct name_sum) sums;
    LIST(struct strip_item) items;
};

/* By level, how many slices it is the first to join to the one before. */
struct joins {
    uint64_t slices;
    uint64_t at_level[LEVELS];
};

void strip_begin_counting(struct strip *strip);
void strip_count(struct strip *strip, struct piece piece, struct joins *joins);

/* The least level that leaves at most `items`, not counting what the foci keep. */
unsigned level_for(const struct joins *joins, uint64_t items);

/* It may be called again, for another level. */
void strip_begin_making(struct strip *strip);
void strip_add(struct strip *strip, struct piece piece, unsigned level);

void strip_free(struct strip *strip);

#endif
