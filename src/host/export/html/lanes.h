/* The executors that the page's timeline shows, and their slices. */
#ifndef KYMO_HOST_HTML_LANES_H
#define KYMO_HOST_HTML_LANES_H

#include "host/export/html/strip.h"
#include "host/model/rows.h"
#include "host/profile/session.h"

#define LANES_MAX 256u

/* In the name of an interrupt's piece, above its vector. A run's name is its task. */
#define NAME_IS_INTERRUPT (UINT64_C(1) << 63)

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
    struct joins joins;
    unsigned level;
};

/* Picks those with stalls and then the busiest, and counts their slices. False on an error. */
bool lanes_open(struct page_lanes *lanes, const struct session *first, const row_list *stalls);

/* Gives them about that many items, besides those around stalls and at the end. */
bool lanes_fill(struct page_lanes *lanes, uint64_t items);

/* NULL if it is left out. */
struct page_lane *find_lane(const struct page_lanes *lanes, const struct profile *profile,
                            uint32_t executor);

void lanes_free(struct page_lanes *lanes);

static inline uint64_t offset_in(const struct page_lanes *lanes, uint64_t ns)
{
    return clamp_to(lanes->range, ns) - lanes->range.first_ns;
}

#endif
