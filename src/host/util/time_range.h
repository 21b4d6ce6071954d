/* A range of uptime that includes both of its ends. */
#ifndef KYMO_HOST_UTIL_TIME_RANGE_H
#define KYMO_HOST_UTIL_TIME_RANGE_H

#include <stdbool.h>
#include <stdint.h>

struct time_range {
    uint64_t first_ns;
    uint64_t last_ns;
};

#define ALL_TIME ((struct time_range){0, UINT64_MAX})

/* An empty range, to start from with widen_range. */
#define NO_TIME ((struct time_range){UINT64_MAX, 0})

static inline uint64_t earlier_by(uint64_t ns, uint64_t amount)
{
    return ns > amount ? ns - amount : 0;
}

static inline uint64_t later_of(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t earlier_of(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* Returns `amount` * `part` / `whole` without overflow, or 0 if `whole` is 0. */
static inline uint64_t share_of(uint64_t amount, uint64_t part, uint64_t whole)
{
    return whole != 0 ? (uint64_t)((__uint128_t)amount * part / whole) : 0;
}

static inline bool is_all_time(struct time_range range)
{
    return range.first_ns == 0 && range.last_ns == UINT64_MAX;
}

static inline uint64_t range_length(struct time_range range)
{
    return earlier_by(range.last_ns, range.first_ns);
}

static inline void widen_range(struct time_range *range, uint64_t first_ns, uint64_t last_ns)
{
    *range = (struct time_range){earlier_of(range->first_ns, first_ns),
                                 later_of(range->last_ns, last_ns)};
}

static inline bool is_in_range(struct time_range range, uint64_t ns)
{
    return ns >= range.first_ns && ns <= range.last_ns;
}

static inline uint64_t clamp_to(struct time_range range, uint64_t ns)
{
    return earlier_of(later_of(ns, range.first_ns), range.last_ns);
}

static inline uint64_t overlap_with(struct time_range range, uint64_t start_ns, uint64_t end_ns)
{
    return earlier_by(clamp_to(range, end_ns), clamp_to(range, start_ns));
}

/* Whether an interval overlaps the range. One that ends just as the range begins does not. */
static inline bool reaches_into(struct time_range range, uint64_t start_ns, uint64_t end_ns)
{
    return start_ns <= range.last_ns && (start_ns >= range.first_ns || end_ns > range.first_ns);
}

#endif
