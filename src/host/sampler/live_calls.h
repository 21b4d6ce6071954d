/* Which of the calls in a running thread's stack are live, judged without its registers. */
#ifndef KYMO_HOST_SAMPLER_LIVE_CALLS_H
#define KYMO_HOST_SAMPLER_LIVE_CALLS_H

#include "host/sampler/probe.h"
#include "host/symbols/code_map.h"
#include "host/symbols/unwind.h"

/*
 * Adds the frames, or none if the thread seems to be on another stack. Returns true if the first
 * stands only for its function, and for no place in that.
 */
bool infer_stack(const struct unwind_source *source, struct code_map *map,
                 const struct stack_copies *copies, struct stack *stack);

#endif
