/* What libkymo exports for its own fiber runtime, and for no one else. */
#ifndef KYMO_CORE_RUNTIME_H
#define KYMO_CORE_RUNTIME_H

#include "format/fiber_figures.h"
#include "format/stream.h"

#include <kymo/account.h>

/* A fiber carries one of these itself, so there is no table to search or to fill. */
struct kymo_task_slot {
    /* Until it runs: the counter when it was woken, shifted left by 16, and the waker's node. */
    uint64_t woken;
    uintptr_t task;
    /* Free, claimed, or the set shifted left by 16, and the node. */
    uint32_t owner;
    /* The tasks that found this slot taken and live further on, and those that found no place. */
    uint32_t passed;
};

/* Added to the reason of a switch, for a kymo_on_pass before it. */
#define KYMO_BEGINS_PASS 0x100u

/* kymo_on_switch to a task of the default set, and kymo_on_run_end, with why the run before ended.
 */
KYMO_API void kymo_switch_slot_(kymo_executor *executor, struct kymo_task_slot *next,
                                uint32_t reason);
KYMO_API void kymo_end_slot_(kymo_executor *executor, struct kymo_task_slot *running,
                             enum kymo_reason reason);

/*
 * kymo_on_wake. `waker` may be NULL, to find it out. Unless `also` is KYMO_EVENT_EMPTY, that event
 * comes first, at the same time.
 */
KYMO_API void kymo_wake_slot_(struct kymo_task_slot *slot, const struct kymo_task_slot *waker,
                              kymo_event also, uintptr_t data);

/* Records KYMO_MIGRATE. */
KYMO_API void kymo_note_migration_(uint32_t from, uint32_t to);

/* The Linux port calls `publish` with the place for the figures: now if it records, and at each
 * start. */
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
