#include "fiber/scheduler.h"

#include <sched.h>

void kymo_count_waits(struct group *group, const struct kymo_fiber *fiber, uint32_t change)
{
    struct kymo_group_gauges *gauges = &group->gauges;
    uint32_t units = change * (uint32_t)(fiber->stack.size / KYMO_STACK_UNIT);
    unsigned waits = fiber->waits;

    gauges->timer_waits += waits & KYMO_TASK_TIMER_WAIT_FLAG ? change : 0;
    gauges->descriptor_waits += waits & KYMO_TASK_DESCRIPTOR_WAIT_FLAG ? change : 0;
    gauges->interrupt_waits += waits & WAITS_FOR_INTERRUPT ? change : 0;
    if (waits & KYMO_TASK_FILE_WAIT_FLAG)
        *(waits & KYMO_TASK_FILE_PENDING_FLAG ? &gauges->pending_files : &gauges->file_waits) +=
            change;
    if (waits & WAITS_DORMANT) {
        gauges->dormant += change;
        gauges->dormant_units += units;
    }
    if (waits & WAITS_COLD) {
        gauges->cold += change;
        gauges->cold_units += units;
    }
}

/* The fiber and the first of its queue change places, so no gauge changes. */
HOT struct turn rotate(struct group *group, struct ready_queue *queue, struct kymo_fiber *self)
{
    struct turn next = {queue->first, group->pass_left == 0};
    struct kymo_fiber *second = next.fiber->next;

    if (next.begins_pass)
        group->pass_left = group->gauges.ready + 1;
    let_run(group, next.fiber);
    self->state = KYMO_TASK_READY;
    self->next = NULL;
    if (second != NULL)
        queue->last->next = self;
    *queue = (struct ready_queue){second != NULL ? second : self, self};
    spin_unlock(&group->lock);
    return next;
}

void kymo_yield(void)
{
    struct kymo_fiber *self = current_fiber();

    if (unlikely(self == NULL)) {
        sched_yield();
        return;
    }

    struct group *group = kymo_own_group;
    uint32_t own_level = 1u << self->level;
    struct ready_queue *queue = &group->queues[self->level];
    struct turn next;

    spin_lock(&group->lock);
    if (likely((group->ready_levels & -group->ready_levels) == own_level &&
               (group->pass_left != 0 || !loop_has_work(group)))) {
        next = rotate(group, queue, self);
    } else {
        enqueue(group, self);
        next = hand_over(group, false, false);
    }
    switch_to(group, self, next, KYMO_REASON_YIELD);
}
