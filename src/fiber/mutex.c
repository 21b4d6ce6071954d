/* Mutexes and condition variables. A mutex goes straight to its first waiter, so none starves. */
#include "fiber/waiting.h"

struct __attribute__((may_alias)) waitable {
    spinlock lock;
    struct list waiters;
    /* Of a mutex: a fiber's instance times two plus one, a plain thread's address, or zero. */
    uintptr_t holder;
};

_Static_assert(sizeof(struct waitable) <= sizeof(kymo_mutex) &&
                   sizeof(struct waitable) <= sizeof(kymo_condition),
               "the public types have room");

static uintptr_t identity_of(const struct kymo_fiber *fiber)
{
    return fiber != NULL ? fiber->slot.task * 2 + 1 : (uintptr_t)&kymo_own_group;
}

int kymo_mutex_lock(kymo_mutex *handle, uint64_t deadline)
{
    struct waitable *mutex = (struct waitable *)handle;
    struct waiter self = {.fiber = current_fiber()};
    uintptr_t identity = identity_of(self.fiber);

    if (mutex == NULL)
        return -EINVAL;
    spin_lock(&mutex->lock);

    uintptr_t holder = mutex->holder;

    self.item = (void *)identity;
    if (holder != 0 && holder != identity)
        return wait_in(&mutex->waiters, &mutex->lock, &self, deadline, 0, KYMO_REASON_MUTEX);
    mutex->holder = identity;
    spin_unlock(&mutex->lock);
    return holder == 0 ? 0 : -EDEADLK;
}

void kymo_mutex_unlock(kymo_mutex *handle)
{
    struct waitable *mutex = (struct waitable *)handle;
    uintptr_t identity = identity_of(current_fiber());

    if (mutex == NULL)
        return;
    spin_lock(&mutex->lock);
    if (mutex->holder != identity) {
        spin_unlock(&mutex->lock);
        kymo_abort_runtime(KYMO_FATAL_MUTEX_FAILURE,
                           "a mutex was unlocked by another than its holder");
    }

    struct waiter *next = claim_waiter(&mutex->waiters);

    mutex->holder = next != NULL ? (uintptr_t)next->item : 0;
    spin_unlock(&mutex->lock);
    if (next != NULL)
        kymo_wake(next);
}

int kymo_condition_wait(kymo_condition *handle, kymo_mutex *mutex, uint64_t deadline)
{
    struct waitable *condition = (struct waitable *)handle;
    struct waiter self = {.fiber = current_fiber()};

    if (condition == NULL || mutex == NULL)
        return -EINVAL;
    spin_lock(&condition->lock);
    list_append(&condition->waiters, &self.link);
    spin_unlock(&condition->lock);
    kymo_mutex_unlock(mutex);

    int result = park(&self, deadline, WAITS_CANCELLABLY, KYMO_REASON_CONDITION);

    if (result != 0)
        result = kymo_abort_wait(&self, &condition->waiters, &condition->lock, result,
                                 KYMO_REASON_CONDITION);
    kymo_mutex_lock(mutex, KYMO_NO_DEADLINE);
    return result;
}

void kymo_condition_signal(kymo_condition *handle)
{
    struct waitable *condition = (struct waitable *)handle;

    refuse_forked_child();
    if (condition == NULL)
        return;
    spin_lock(&condition->lock);

    struct waiter *first = claim_waiter(&condition->waiters);

    spin_unlock(&condition->lock);
    if (first != NULL)
        kymo_wake(first);
}

void kymo_condition_broadcast(kymo_condition *handle)
{
    struct waitable *condition = (struct waitable *)handle;

    refuse_forked_child();
    if (condition == NULL)
        return;
    spin_lock(&condition->lock);
    kymo_wake_all(&condition->waiters, &condition->lock, 0);
}
