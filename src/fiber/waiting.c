#include "fiber/waiting.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

int kymo_block_thread(struct waiter *waiter, uint64_t deadline)
{
    const struct timespec until = timespec_of(deadline);

    /* Partner: kymo_unblock_thread. */
    while (!kymo_load_acquire(&waiter->is_done)) {
        if (syscall(SYS_futex, &waiter->is_done, FUTEX_WAIT_BITSET_PRIVATE, 0,
                    deadline != KYMO_NO_DEADLINE ? &until : NULL, NULL,
                    FUTEX_BITSET_MATCH_ANY) != 0 &&
            errno == ETIMEDOUT)
            return -ETIMEDOUT;
    }
    tsan_acquire(&waiter->is_done);
    return 0;
}

/*
 * The waiter may be gone before the futex call. That is then a spurious wake-up, which every futex
 * user allows for.
 */
void kymo_unblock_thread(struct waiter *waiter)
{
    tsan_release(&waiter->is_done);
    kymo_store_release(&waiter->is_done, true);
    syscall(SYS_futex, &waiter->is_done, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

void kymo_wake(struct waiter *waiter)
{
    wake(waiter);
}

void kymo_wake_all(struct list *waiters, spinlock *lock, int result)
{
    struct link *link = waiters->first;

    waiters->first = NULL;
    for (struct link *claimed = link; claimed != NULL; claimed = claimed->next)
        claimed->previous = NULL;
    spin_unlock(lock);
    while (link != NULL) {
        struct waiter *waiter = OWNER_OF(link, struct waiter, link);

        link = link->next;
        waiter->result = result;
        kymo_wake(waiter);
    }
}

static int suspend_with_timer(struct waiter *waiter, uint64_t deadline, unsigned waits,
                              enum kymo_reason reason, bool wants_advice)
{
    struct kymo_fiber *self = waiter->fiber;

    self->timer.deadline = deadline;
    kymo_add_timer(&self->group->timers, &self->timer);

    int result = suspend(waiter, waits | KYMO_TASK_TIMER_WAIT_FLAG, reason, wants_advice);

    if (self->timer.previous != NULL)
        kymo_remove_timer(&self->group->timers, &self->timer);
    return result;
}

int kymo_suspend_until(struct waiter *waiter, uint64_t deadline, unsigned waits,
                       enum kymo_reason reason)
{
    return deadline > monotonic_ns() ? suspend_with_timer(waiter, deadline, waits, reason, false)
                                     : -ETIMEDOUT;
}

int kymo_abort_wait(struct waiter *waiter, struct list *waiters, spinlock *lock, int error,
                    enum kymo_reason reason)
{
    spin_lock(lock);

    bool was_claimed = waiter->link.previous == NULL;

    if (!was_claimed)
        list_remove(waiters, &waiter->link);
    spin_unlock(lock);
    if (!was_claimed)
        return error;
    park(waiter, KYMO_NO_DEADLINE, 0, reason);
    return waiter->result;
}

int kymo_sleep(uint64_t ns)
{
    struct waiter never = {.fiber = current_fiber()};
    uint64_t deadline = kymo_deadline_in(ns);
    int result = never.fiber == NULL
                     ? kymo_block_thread(&never, deadline)
                     : suspend_with_timer(
                           &never, deadline, WAITS_CANCELLABLY | WAITS_DORMANT, KYMO_REASON_SLEEP,
                           never.fiber->dormancy != 0 && ns >= never.fiber->dormancy_after_ns);

    return result == -ETIMEDOUT ? 0 : result;
}
