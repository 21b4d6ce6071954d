#include "fiber/scheduler.h"

#include <sched.h>

void kymo_count_waits(struct group *group, const struct kymo_fiber *fiber, uint32_t change)
{
    struct kymo_group_gauges *gauges = &group->gauges;
    uint32_t units = change * (uint32_t)(fiber->stack.size / KYMO_STACK_UNIT);
    unsigned waits = fiber->waits;

    gauges->timer_waits += waits & KYMO_TASK_TIMER_WAIT ? change : 0;
    gauges->descriptor_waits += waits & KYMO_TASK_DESCRIPTOR_WAIT ? change : 0;
    gauges->interrupt_waits += waits & WAITS_FOR_INTERRUPT ? change : 0;
    if (waits & KYMO_TASK_FILE_WAIT)
        *(waits & KYMO_TASK_FILE_PENDING ? &gauges->pending_files : &gauges->file_waits) += change;
    if (waits & WAITS_DORMANT) {
        gauges->dormant += change;
        gauges->dormant_units += units;
    }
    if (waits & WAITS_COLD) {
        gauges->cold += change;
        gauges->cold_units += units;
    }
}

void kymo_yield(void)
{
    struct kymo_fiber *self = current_fiber();

    if (unlikely(self == NULL)) {
        sched_yield();
        return;
    }

    struct group *group = self->group;

    spin_lock(&group->lock);
    enqueue(group, self);
    switch_to(group, self, hand_over(group, false, false), KYMO_REASON_YIELD);
}
