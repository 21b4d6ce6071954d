/* The runs and interrupts that are in progress on this thread, one inside another. */
#ifndef KYMO_CORE_NESTING_H
#define KYMO_CORE_NESTING_H

#include "core/recorder.h"

/* `executor` may be KYMO_FRAME_INTERRUPT in both. */
void kymo_nest_enter(struct kymo_recorder *recorder, uint32_t executor, uint64_t now);

/* Takes the time since the matching enter out of the run that it preempted, if any. */
void kymo_nest_leave(struct kymo_recorder *recorder, uint32_t executor, uint64_t now);

/* The run that this thread is in, or NULL. */
const struct kymo_executor_state *kymo_innermost_run(const struct kymo_recorder *recorder,
                                                     uint32_t *executor);

#endif
