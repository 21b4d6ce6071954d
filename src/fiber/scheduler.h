/*
 * The ready queues, and the switch between fibers. The queues need the group's lock, which
 * schedule_next releases before the switch.
 */
#ifndef KYMO_FIBER_SCHEDULER_H
#define KYMO_FIBER_SCHEDULER_H

#include "fiber/group.h"

HOT void enqueue(struct group *group, struct kymo_fiber *fiber)
{
    struct ready_queue *queue = &group->queues[fiber->level];

    fiber->state = KYMO_TASK_READY;
    fiber->next = NULL;
    *(queue->first != NULL ? &queue->last->next : &queue->first) = fiber;
    queue->last = fiber;
    group->ready_levels |= 1u << fiber->level;
    group->gauges.ready++;
}

HOT void mark_running(struct group *group, struct kymo_fiber *fiber)
{
    group->pass_left--;
    count_word(group, KYMO_GROUP_DISPATCHES);
    /* Partner: a signal handler on this thread. */
    kymo_store(&group->current, fiber);
    fiber->state = KYMO_TASK_RUNNING;
}

/*
 * Prefetches the next fiber's stack and the record after it. With many fibers both miss the cache.
 */
HOT void prefetch_next(const struct kymo_fiber *next, const struct kymo_fiber *after)
{
    __builtin_prefetch(next->context.stack_pointer);
    __builtin_prefetch(after);
}

/* Takes the first of the ready fibers with the highest priority. There must be one. */
HOT struct kymo_fiber *dispatch(struct group *group)
{
    struct ready_queue *queue = &group->queues[__builtin_ctz(group->ready_levels)];
    struct kymo_fiber *fiber = queue->first;

    queue->first = fiber->next;
    if (queue->first == NULL)
        group->ready_levels &= group->ready_levels - 1;
    else
        prefetch_next(fiber, queue->first);
    group->gauges.ready--;
    mark_running(group, fiber);
    return fiber;
}

/* Adds the fiber's `waits` to the gauges with 1, and takes them out with UINT32_MAX. */
void kymo_count_waits(struct group *group, const struct kymo_fiber *fiber, uint32_t change);

void kymo_unlock_and_wake_thread(struct group *group);

/* Unlocks, and makes the group's thread look at what has changed. */
HOT void unlock_and_notify(struct group *group)
{
    if (unlikely(group->is_asleep))
        kymo_unlock_and_wake_thread(group);
    else
        spin_unlock(&group->lock);
}

HOT const struct kymo_task_slot *current_slot(void)
{
    return kymo_own_group != NULL && kymo_own_group->current != NULL
               ? &kymo_own_group->current->slot
               : NULL;
}

/* Ends the wait of a fiber that is waiting. `also` and `data` are as for kymo_wake_slot_. */
HOT void make_ready(struct group *group, struct kymo_fiber *fiber, int result, kymo_event also,
                    uintptr_t data)
{
    kymo_wake_slot_(&fiber->slot, current_slot(), also, data);
    fiber->wake_result = (int16_t)result;
    group->gauges.waiting--;
    enqueue(group, fiber);
    count_word(group, KYMO_GROUP_WAKEUPS);
    if (likely((fiber->waits & ~WAITS_CANCELLABLY) == 0)) {
        publish_ready_and_waiting(group);
    } else {
        kymo_count_waits(group, fiber, UINT32_MAX);
        kymo_publish_gauges(group);
    }
    fiber->waits = 0;
}

/* Whether the loop has anything to look at between two passes. */
HOT bool loop_has_work(const struct group *group)
{
    return group->timers != NULL || group->pollers != 0 || group->arrivals != NULL;
}

struct next_run {
    /* The fiber to run next, or NULL for the group's loop. */
    struct kymo_fiber *fiber;
    bool begins_pass;
};

/*
 * The caller has given the running fiber its next state, and counted it there. This picks who runs
 * next, publishes the gauges, all of them if `changed_many`, and unlocks.
 */
HOT struct next_run schedule_next(struct group *group, bool changed_many, bool needs_loop)
{
    bool begins_pass = group->pass_left == 0;
    struct kymo_fiber *next = NULL;

    if (begins_pass) {
        needs_loop |= loop_has_work(group);
        group->pass_left = group->gauges.ready;
    }
    if (likely(!needs_loop && group->ready_levels != 0)) {
        next = dispatch(group);
    } else {
        kymo_store(&group->current, NULL);
        group->gauges.running = 0;
    }
    if (changed_many || next == NULL)
        kymo_publish_gauges(group);
    else
        publish_ready_and_waiting(group);
    spin_unlock(&group->lock);
    return (struct next_run){next, begins_pass};
}

HOT void account_next_run(const struct group *group, struct next_run next, enum kymo_reason reason)
{
    kymo_switch_slot_(group->executor, &next.fiber->slot,
                      reason | (next.begins_pass ? KYMO_BEGINS_PASS : 0));
}

HOT struct context *account_switch(struct group *group, struct kymo_task_slot *from,
                                   struct next_run next, enum kymo_reason reason)
{
    if (likely(next.fiber != NULL)) {
        account_next_run(group, next, reason);
        return &next.fiber->context;
    }
    kymo_end_slot_(group->executor, from, reason);
    return &group->loop;
}

HOT void require_own_stack(const struct kymo_fiber *self)
{
    /* Unlike the frame's address, this needs no frame pointer. */
    if (unlikely((size_t)((char *)__builtin_dwarf_cfa() - self->context.stack_bottom) >=
                 self->context.stack_size))
        kymo_abort_runtime(
            KYMO_FATAL_CONTEXT_SWITCH_FAILURE,
            "a fiber cannot be suspended on another stack, such as a signal handler's");
}

/* Not under the lock. Returns when the fiber runs again. */
HOT void switch_to(struct group *group, struct kymo_fiber *self, struct next_run next,
                   enum kymo_reason reason)
{
    require_own_stack(self);

    const struct context *context = account_switch(group, &self->slot, next, reason);

    if (likely(next.fiber != self))
        switch_context(&self->context, context, next.fiber);
}

#endif
