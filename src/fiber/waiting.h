/* Waiting and waking, for a fiber or a plain thread. */
#ifndef KYMO_FIBER_WAITING_H
#define KYMO_FIBER_WAITING_H

#include "fiber/scheduler.h"

#include <errno.h>

/* A waiter lives on the stack of the fiber or thread that waits. */
struct waiter {
    struct link link;
    /* NULL for a plain thread. */
    struct kymo_fiber *fiber;
    /* Once this is set, its waker no longer touches it. */
    uint32_t is_done;
    /* The waker sets this before `is_done`. */
    int result;
    void *item;
};

HOT bool is_cancel_pending(const struct kymo_fiber *fiber)
{
    /* Partner: kymo_cancel. A request that is missed here is seen under the lock. */
    return fiber != NULL && unlikely(kymo_load(&fiber->is_cancelled)) && fiber->is_cancellable;
}

/* The calls of input and output that a fiber may make in a row without waiting. */
#define QUICK_CALLS_MAX 64u

/*
 * Begins such a call, and yields now and then, so that a descriptor that is always ready cannot
 * starve the other fibers.
 */
HOT int begin_call(struct kymo_fiber *self)
{
    if (self != NULL && unlikely(++self->quick_calls > QUICK_CALLS_MAX)) {
        self->quick_calls = 0;
        kymo_yield();
    }
    return is_cancel_pending(self) ? -ECANCELED : 0;
}

int kymo_block_thread(struct waiter *waiter, uint64_t deadline);
void kymo_unblock_thread(struct waiter *waiter);

/* Call it under the lock of the waiting fiber's group, which it releases. */
HOT int suspend_locked(struct waiter *waiter, unsigned waits, enum kymo_reason reason,
                       bool needs_loop)
{
    struct kymo_fiber *self = waiter->fiber;
    struct group *group = self->group;
    bool changes_many = (waits & ~WAITS_CANCELLABLY) != 0;

    if (unlikely(waiter->is_done || ((waits & WAITS_CANCELLABLY) && is_cancel_pending(self)))) {
        int result = waiter->is_done ? 0 : -ECANCELED;

        spin_unlock(&group->lock);
        return result;
    }
    self->state = KYMO_TASK_WAITING;
    self->waits = (uint16_t)(self->is_cancellable ? waits : waits & ~WAITS_CANCELLABLY);
    self->quick_calls = 0;
    group->gauges.waiting++;
    if (changes_many)
        kymo_count_waits(group, self, 1);
    if (needs_loop)
        group->deferred_work = (struct deferred_work){self, NULL};
    switch_to(group, self, schedule_next(group, changes_many, needs_loop), reason);
    return self->wake_result;
}

/* The part of park for a fiber. */
HOT int suspend(struct waiter *waiter, unsigned waits, enum kymo_reason reason, bool needs_loop)
{
    spin_lock(&waiter->fiber->group->lock);
    return suspend_locked(waiter, waits, reason, needs_loop);
}

int kymo_suspend_until(struct waiter *waiter, uint64_t deadline, unsigned waits,
                       enum kymo_reason reason);

/* Returns 0 once it is done, -ETIMEDOUT, or with WAITS_CANCELLABLY -ECANCELED. */
HOT int park(struct waiter *waiter, uint64_t deadline, unsigned waits, enum kymo_reason reason)
{
    if (unlikely(waiter->fiber == NULL))
        return kymo_block_thread(waiter, deadline);
    if (deadline != KYMO_NO_DEADLINE)
        return kymo_suspend_until(waiter, deadline, waits, reason);
    return suspend(waiter, waits, reason, false);
}

/* Under the lock of the waiting fiber's group. */
HOT void wake_locked(struct group *group, struct waiter *waiter, kymo_event also, uintptr_t data)
{
    struct kymo_fiber *fiber = waiter->fiber;

    if (likely(fiber->state == KYMO_TASK_WAITING))
        make_ready(group, fiber, 0, also, data);
    else if (also != KYMO_EVENT_EMPTY)
        kymo_record(also, data);
    waiter->is_done = true;
}

HOT void wake(struct waiter *waiter)
{
    if (unlikely(waiter->fiber == NULL)) {
        kymo_unblock_thread(waiter);
        return;
    }

    struct group *group = waiter->fiber->group;

    spin_lock(&group->lock);
    wake_locked(group, waiter, KYMO_EVENT_EMPTY, 0);
    unlock_and_notify(group);
}

/* The same, out of line. */
void kymo_wake(struct waiter *waiter);

/* Takes the first out of a list whose lock the caller holds, to wake it afterwards. NULL if none.
 */
HOT struct waiter *claim_waiter(struct list *waiters)
{
    struct link *first = waiters->first;

    if (first == NULL)
        return NULL;
    list_remove(waiters, first);
    return OWNER_OF(first, struct waiter, link);
}

/* Claims all, lets go of the lock, and wakes them with this result. */
void kymo_wake_all(struct list *waiters, spinlock *lock, int result);

/*
 * Leaves the list after a wait that failed with `error`. If a waker has claimed the waiter
 * meanwhile, this returns the waker's result instead.
 */
int kymo_abort_wait(struct waiter *waiter, struct list *waiters, spinlock *lock, int error,
                    enum kymo_reason reason);

/* Joins the list, lets go of its lock, and waits. Returns the waker's result, or an error of park.
 */
HOT int wait_in(struct list *waiters, spinlock *lock, struct waiter *waiter, uint64_t deadline,
                unsigned waits, enum kymo_reason reason)
{
    list_append(waiters, &waiter->link);
    spin_unlock(lock);

    int error = park(waiter, deadline, waits, reason);

    return likely(error == 0) ? waiter->result
                              : kymo_abort_wait(waiter, waiters, lock, error, reason);
}

#endif
