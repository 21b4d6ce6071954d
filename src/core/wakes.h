/* The delay from a task's wake-up to its run. */
#ifndef KYMO_CORE_WAKES_H
#define KYMO_CORE_WAKES_H

#include "core/recorder.h"

/* For a task that was woken, and begins a run at `now`. */
void kymo_bill_wake(struct kymo_recorder *recorder, uint32_t executor, uint32_t node,
                    struct kymo_task_slot *slot, uint64_t now);

#endif
