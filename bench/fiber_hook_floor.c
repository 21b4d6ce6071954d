/* The floors of the fiber runtime's hooks, which take the place of the real ones. */
#include "floor_steps.h"

#include "core/passes.h"
#include "core/wakes.h"

void kymo_switch_slot_(kymo_executor *executor, struct kymo_task_slot *next, uint32_t reason)
{
    const struct kymo_executor_state *rest = &region.entry.copies[KYMO_RESTING_COPY];
    uint64_t now = counter();
    uint64_t ticks = ticks_in(KYMO_RUNNING_COPY, now);

    append((struct kymo_item[4]){{KYMO_OWN_RUN_LENGTH, ticks},
                                 {KYMO_OWN_RUN_END, reason},
                                 {KYMO_OWN_RUN_TASK, next->task},
                                 {KYMO_OWN_RUN_BEGIN, (uintptr_t)executor}},
           4, now);
    end_run(ticks);
    if ((reason & KYMO_BEGINS_PASS) != 0) {
        kymo_count_in(&region.entry.passes);
        kymo_begin_pass(&region.entry, now, 0, rest->runs);
    }
    move_on(&region.entry, KYMO_RUNNING_COPY, 0, next->task, KYMO_PHASE_RUNNING,
            next->owner % CELLS);
    if (next->woken != 0) {
        uint64_t delay = now - next->woken;

        next->woken = 0;
        kymo_add_wake(&region.cells[next->owner % CELLS], delay);
        kymo_count_in(&region.histograms.wake_delays[delay % 8]);
    }
}

void kymo_wake_slot_(struct kymo_task_slot *slot, const struct kymo_task_slot *waker,
                     kymo_event also, uintptr_t data)
{
    const struct kymo_item task = {KYMO_OWN_RUN_TASK, slot->task};
    const struct kymo_item wake = {KYMO_OWN_WAKE, slot->owner};

    (void)waker;
    slot->woken = counter();
    if (also == KYMO_EVENT_EMPTY)
        append((struct kymo_item[4]){task, wake}, 2, slot->woken);
    else
        append((struct kymo_item[4]){{also, data}, task, wake}, 3, slot->woken);
}
