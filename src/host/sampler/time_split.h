/* Where a thread's time went, between one reading of its state and the next. */
#ifndef KYMO_HOST_SAMPLER_TIME_SPLIT_H
#define KYMO_HOST_SAMPLER_TIME_SPLIT_H

#include "host/proc/thread_state.h"

/* It starts as zeros. */
struct time_split {
    struct thread_state latest;
    uint64_t whole_ns;
    /* By cause. The first two include the waits for a processor that came with them. */
    uint64_t parts_ns[STALL_CAUSES];
    /* All such waits. */
    uint64_t queued_ns;
};

void split_time(struct time_split *split, const struct thread_state *state);
enum stall_cause judge_cause(const struct time_split *split);

#endif
