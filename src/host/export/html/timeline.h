/*
 * The page's timeline has a lane for each executor, and each lane has three strips. In a strip,
 * slices shorter than 2^level ns that start in the same such interval merge into one block. A first
 * walk counts the items at each level, and a second builds one level. Slices near a focus stay.
 */
#ifndef KYMO_HOST_EXPORT_HTML_TIMELINE_H
#define KYMO_HOST_EXPORT_HTML_TIMELINE_H

#include "host/export/words.h"
#include "host/model/rows.h"
#include "host/profile/session.h"
#include "host/util/memory.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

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
    /* For a block, `name` is the name with the most time. */
    struct piece piece;
    uint64_t count;
    uint64_t named_ns;
};

struct focus {
    uint64_t ns;
    /* This many slices stay unmerged on each side of it. */
    uint64_t reach;
};

/* Starts as zeros. */
struct strip {
    /* Foci are added before the first walk, which turns them into the stretches in `kept`. */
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

/* For each level, the number of slices that first merge with their predecessor at that level. */
struct joins {
    uint64_t slices;
    uint64_t at_level[LEVELS];
};

void strip_begin_counting(struct strip *strip);
void strip_count(struct strip *strip, struct piece piece, struct joins *joins);

/* The least level that leaves at most `items`, not counting what the foci keep. */
unsigned level_for(const struct joins *joins, uint64_t items);

/* Prepares the second walk. It may be called again, for another level. */
void strip_begin_making(struct strip *strip);
void strip_add(struct strip *strip, struct piece piece, unsigned level);

void strip_free(struct strip *strip);

#define LANES_MAX 256u

/*
 * A run's name is its task. An interrupt's is its vector with the first bit, and that of a task's
 * wait is its place in the list of waits with the second.
 */
#define NAME_IS_INTERRUPT (UINT64_C(1) << 63)
#define NAME_IS_WAIT (UINT64_C(1) << 62)

#define TASK_LANES_MAX 64u

/* The states of one task. Its runs are in `runs`, and its waits in the other strip. */
struct task_lane {
    const struct session *process;
    uint32_t number;
    uint32_t task;
    struct strip runs;
    struct strip waits;
};

struct page_lane {
    const struct session *process;
    uint32_t executor;
    /* The lane that has its gaps, as a kymo process's lanes share theirs. */
    size_t gaps_in;
    struct strip runs;
    struct strip interrupts;
    struct strip gaps;
};

struct page_lanes {
    struct time_range range;
    /* By process and executor. */
    LIST(struct page_lane) list;
    size_t left_out;
    LIST(struct task_lane) tasks;
    LIST(struct short_text) waits;
    struct joins joins;
    unsigned level;
};

/* Picks the executors with stalls, then the busiest, and counts their slices. False on an error. */
bool lanes_open(struct page_lanes *lanes, const struct session *first, const row_list *stalls);

/* Builds about `items` items in all, besides those around stalls and at the end. */
bool lanes_fill(struct page_lanes *lanes, uint64_t items);

/* NULL if it is left out. */
struct page_lane *find_lane(const struct page_lanes *lanes, const struct profile *profile,
                            uint32_t executor);

void lanes_free(struct page_lanes *lanes);

static inline uint64_t offset_in(const struct page_lanes *lanes, uint64_t ns)
{
    return clamp_to(lanes->range, ns) - lanes->range.first_ns;
}

void write_timeline_json(const struct page_lanes *lanes, const struct session *first,
                         const row_list *stalls, FILE *out);

void write_flame_json(const struct profile *first, FILE *out);

#endif
