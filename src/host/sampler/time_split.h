/* Splits a thread's time into computing, blocked and descheduled, from readings of its state. */
#ifndef KYMO_HOST_SAMPLER_TIME_SPLIT_H
#define KYMO_HOST_SAMPLER_TIME_SPLIT_H

#include "host/proc/thread_state.h"

/* It starts as zeros. */
struct time_split {
    struct thread_state first;
    struct thread_state latest;
    /* The time between them for which it was asleep, and for which it was stopped. */
    uint64_t asleep_ns;
    uint64_t stopped_ns;
    /* Whether it kept waking between the first two readings, and between the last two. */
    bool woke_at_first;
    bool woke_at_last;
};

void add_reading(struct time_split *split, const struct thread_state *state);

/*
 * Sets the stall's cause and the time of each. The stall began at `start_ns` by this process's
 * clock. `was_seen_running` is for a thread that gave a sample while it ran.
 */
void split_stall(const struct time_split *split, uint64_t start_ns, bool was_seen_running,
                 struct stall *stall);

#endif
