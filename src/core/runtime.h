/* What libkymo exports for its own fiber runtime, and for no one else. */
#ifndef KYMO_CORE_RUNTIME_H
#define KYMO_CORE_RUNTIME_H

#include "format/fiber_figures.h"
#include "format/stream.h"

#include <kymo/account.h>

/* An entry of the table of tasks. A fiber carries its own, so it needs no lookup. */
struct kymo_task_slot {
    /* From a wake-up to the next run: the counter shifted left by 16, and the waker's node. */
    uint64_t woken;
    uintptr_t task;
    /* KYMO_SLOT_FREE, SLOT_CLAIMED, or the task's set shifted left by 16 and its node. */
    uint32_t owner;
    /*
     * Counts the tasks that probed past this slot, and above KYMO_SLOT_REFUSED those that hash here
     * and found no free slot.
     */
    uint32_t passed;
};

/* The handle of KYMO_SET_OF_BLOCKING, for kymo_set_executor_open. */
#define KYMO_BLOCKING_SET ((kymo_set *)(uintptr_t)(KYMO_SET_OF_BLOCKING << 16 | 1))

/* A flag in the reason of a switch, which saves a call of kymo_on_pass before it. */
#define KYMO_BEGINS_PASS 0x100u

/* kymo_on_switch and kymo_on_run_end for a fiber. `reason` says why the ending run ended. */
KYMO_API void kymo_switch_slot_(kymo_executor *executor, struct kymo_task_slot *next,
                                uint32_t reason);
KYMO_API void kymo_end_slot_(kymo_executor *executor, struct kymo_task_slot *running,
                             enum kymo_reason reason);

/*
 * kymo_on_wake for a fiber. A NULL `waker` stands for the running node. Unless `also` is
 * KYMO_EVENT_EMPTY, that event is recorded first, with the same time stamp.
 */
KYMO_API void kymo_wake_slot_(struct kymo_task_slot *slot, const struct kymo_task_slot *waker,
                              kymo_event also, uintptr_t data);

/* Records KYMO_MIGRATE. */
KYMO_API void kymo_note_migration_(uint32_t from, uint32_t to);

/*
 * Has the Linux port call `publish` with the region's place for the fibers' figures: now if it is
 * recording, and again at each start.
 */
KYMO_API void kymo_publish_fibers_(void (*publish)(struct kymo_fiber_figures *));

#if !KYMO_WITH_ACCOUNTING
#define kymo_switch_slot_(executor, next, reason) ((void)(executor), (void)(next), (void)(reason))
#define kymo_end_slot_(executor, running, reason)                                                  \
    ((void)(executor), (void)(running), (void)(reason))
#define kymo_wake_slot_(slot, waker, also, data)                                                   \
    ((void)(slot), (void)(waker), (void)(also), (void)(data))
#define kymo_note_migration_(from, to) ((void)(from), (void)(to))
#endif

#endif
