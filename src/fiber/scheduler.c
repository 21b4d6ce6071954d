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
HOT struct next_run rotate(struct group *group, struct kymo_fiber *self)
{
    struct ready_queue *queue = &group->queues[self->level];
    struct next_run next = {queue->first, group->pass_left == 0};

    if (next.begins_pass)
        group->pass_left = group->gauges.ready + 1;
    mark_running(group, next.fiber);
    self->state = KYMO_TASK_READY;
    self->next = NULL;
    queue->last->next = self;
    queue->last = self;
    queue->first = next.fiber->next;
    prefetch_next(next.fiber, queue->first);
    return next;
}

__attribute__((noinline)) static void yield_locked(struct group *group, struct kymo_fiber *self)
{
    enqueue(group, self);
    switch_to(group, self, schedule_next(group, false, false), KYMO_REASON_YIELD);
}

__attribute__((noinline)) static void yield_slow(void)
{
    struct kymo_fiber *self = current_fiber();

    if (self == NULL) {
        sched_yield();
        return;
    }
    spin_lock(&self->group->lock);
    yield_locked(self->group, self);
}

/* The common case calls nothing before the switch, so it has few registers to save. */
void kymo_yield(void)
{
    struct group *group = kymo_own_group;
    struct kymo_fiber *self = group != NULL ? group->current : NULL;

    if (unlikely(self == NULL || kymo_is_sanitized || !raw_spin_trylock(&group->lock))) {
        yield_slow();
    } else if (unlikely((group->ready_levels & -group->ready_levels) != 1u << self->level ||
                        (group->pass_left == 0 && loop_has_work(group)))) {
        yield_locked(group, self);
    } else {
        struct next_run next = rotate(group, self);

        raw_spin_unlock(&group->lock);
        require_own_stack(self);
        account_next_run(group, next, KYMO_REASON_YIELD);
        kymo_switch_stacks(&self->context.stack_pointer, next.fiber->context.stack_pointer,
                           next.fiber);
    }
}
