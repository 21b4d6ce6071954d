/* A group's deadlines: a pairing heap, so that adding one cannot fail. Only the group's thread uses
 * it. */
#ifndef KYMO_FIBER_TIMERS_H
#define KYMO_FIBER_TIMERS_H

#include "format/monotonic.h"

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define NS_PER_SECOND UINT64_C(1000000000)

struct timer {
    uint64_t deadline;
    struct timer *child;
    struct timer *next;
    /*
     * The previous sibling, or a first child's parent. The root has itself, and an unset timer
     * NULL.
     */
    struct timer *previous;
};

/* `*root` is the earliest, or NULL. */
void kymo_add_timer(struct timer **root, struct timer *timer);
void kymo_remove_timer(struct timer **root, struct timer *timer);

static inline struct timespec timespec_of(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / NS_PER_SECOND), (long)(ns % NS_PER_SECOND)};
}

static inline uint64_t time_until(uint64_t deadline)
{
    uint64_t now = monotonic_ns();

    return deadline > now ? deadline - now : 0;
}

#endif
