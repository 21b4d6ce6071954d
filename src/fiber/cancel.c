/* Asking one fiber to end, and all of them. */
#include "fiber/files.h"
#include "fiber/scheduler.h"

#include <errno.h>

#define SHUTDOWN_STEP_NS 1000000u

static void cancel_locked(struct group *group, struct kymo_fiber *fiber)
{
    kymo_store(&fiber->is_cancelled, true);
    if (fiber->state == KYMO_TASK_WAITING && (fiber->waits & WAITS_CANCELLABLY) != 0)
        make_ready(group, fiber, -ECANCELED, KYMO_EVENT_EMPTY, 0);
}

int kymo_cancel(kymo_fiber *fiber)
{
    refuse_forked_child();
    if (fiber == NULL)
        return -EINVAL;

    struct group *group = kymo_lock_group_of(fiber);

    cancel_locked(group, fiber);
    unlock_and_notify(group);
    return 0;
}

int kymo_is_cancelled(void)
{
    const struct kymo_fiber *self = current_fiber();

    return self != NULL && kymo_load(&self->is_cancelled);
}

int kymo_allow_cancel(int is_cancellable)
{
    struct kymo_fiber *self = current_fiber();

    if (self == NULL)
        return -EPERM;

    bool before = self->is_cancellable;

    self->is_cancellable = is_cancellable != 0;
    return before;
}

static void cancel_all(void)
{
    for (unsigned id = 0; id < KYMO_GROUPS; id++) {
        struct group *group = kymo_find_group(id);

        if (group == NULL)
            continue;
        spin_lock(&group->lock);
        for (struct link *link = group->members.first; link != NULL; link = link->next)
            cancel_locked(group, OWNER_OF(link, struct kymo_fiber, membership));
        unlock_and_notify(group);
    }
}

static int end_all_fibers(uint64_t deadline)
{
    /* This repeats, since a fiber that was being spawned or was migrating can be missed. */
    while (kymo_refuse_stacks(true) != 0) {
        uint64_t began_ns = monotonic_ns();

        cancel_all();

        uint64_t left_ns = time_until(deadline);

        if (left_ns == 0)
            return -ETIMEDOUT;
        /*
         * cancel_all holds each group's lock while it goes through the fibers, so pause for longer.
         */
        uint64_t pause_ns = SHUTDOWN_STEP_NS + 4 * (monotonic_ns() - began_ns);

        kymo_sleep(pause_ns < left_ns ? pause_ns : left_ns);
    }
    return 0;
}

int kymo_fiber_shutdown(uint64_t deadline)
{
    static kymo_mutex one_at_a_time;
    int result = current_fiber() != NULL ? -EDEADLK : kymo_mutex_lock(&one_at_a_time, deadline);

    if (result != 0)
        return result;
    if ((result = end_all_fibers(deadline)) == 0) {
        kymo_stop_groups();
        kymo_stop_file_workers();
        kymo_refuse_stacks(false);
    }
    kymo_mutex_unlock(&one_at_a_time);
    return result;
}
