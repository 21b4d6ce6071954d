/* A group's thread. Between passes it handles timers, descriptors and arrivals, or sleeps. */
#include "fiber/files.h"
#include "fiber/migration.h"
#include "fiber/overflow.h"
#include "fiber/poller.h"
#include "fiber/records.h"
#include "fiber/scheduler.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>

/* A group that always has a fiber ready polls no more often than this. */
#define POLL_INTERVAL_NS 50000u

static void wake_sleepers(struct group *group, uint64_t now)
{
    while (group->timers != NULL && group->timers->deadline <= now) {
        struct kymo_fiber *fiber = OWNER_OF(group->timers, struct kymo_fiber, timer);

        kymo_remove_timer(&group->timers, &fiber->timer);
        spin_lock(&group->lock);
        if (fiber->state == KYMO_TASK_WAITING)
            make_ready(group, fiber, -ETIMEDOUT, KYMO_EVENT_EMPTY, 0);
        spin_unlock(&group->lock);
    }
}

static void advise_stack(struct group *group, struct kymo_fiber *fiber)
{
    bool pages_out = fiber->dormancy == KYMO_DORMANCY_PAGE_OUT;
    bool is_accepted =
        madvise(fiber->stack.bottom, fiber->stack.size, pages_out ? MADV_PAGEOUT : MADV_COLD) == 0;

    spin_lock(&group->lock);
    if (pages_out)
        count_word(group, is_accepted ? KYMO_GROUP_PAGEOUT_ACCEPTED : KYMO_GROUP_PAGEOUT_FAILURES);
    else
        count_word(group, is_accepted ? KYMO_GROUP_COLD_ACCEPTED : KYMO_GROUP_COLD_FAILURES);
    if (is_accepted && fiber->state == KYMO_TASK_WAITING) {
        kymo_count_waits(group, fiber, UINT32_MAX);
        fiber->waits |= WAITS_COLD;
        kymo_count_waits(group, fiber, 1);
        kymo_publish_gauges(group);
    }
    spin_unlock(&group->lock);
}

/* Call it under the lock, which it releases. It returns when a fiber switches back to the loop. */
static void run_fibers(struct group *group)
{
    group->pass_left = group->gauges.ready;
    group->gauges.running = 1;

    struct kymo_fiber *first = dispatch(group);

    kymo_publish_gauges(group);
    spin_unlock(&group->lock);
    kymo_on_pass(group->executor);
    kymo_switch_slot_(group->executor, &first->slot, KYMO_REASON_UNKNOWN);
    switch_context(&group->loop, &first->context, first);

    struct deferred_work deferred_work = group->deferred_work;

    group->deferred_work.fiber = NULL;
    if (deferred_work.fiber != NULL && deferred_work.target != NULL)
        kymo_send_migrant(deferred_work.fiber, deferred_work.target);
    else if (deferred_work.fiber != NULL)
        advise_stack(group, deferred_work.fiber);
}

/* Under the lock. See KYMO_GROUP_IDLE_TIME. */
static void toggle_idle(struct group *group, uint64_t now)
{
    uint64_t word = group->words[KYMO_GROUP_IDLE_TIME];

    set_word(group, KYMO_GROUP_IDLE_TIME, (now - word / 2) * 2 + (word % 2 == 0));
}

/* Call it under the lock, which it releases. */
static void sleep_in_poller(struct group *group)
{
    struct poll_batch batch;

    group->is_asleep = true;
    count_word(group, KYMO_GROUP_IDLE_WAITS);
    toggle_idle(group, monotonic_ns());
    spin_unlock(&group->lock);
    kymo_on_idle(group->executor);
    kymo_poll(group, group->timers != NULL ? group->timers->deadline : KYMO_NO_DEADLINE, &batch);
    spin_lock(&group->lock);

    uint64_t now = monotonic_ns();

    group->is_asleep = false;
    toggle_idle(group, now);
    spin_unlock(&group->lock);
    group->next_poll_ns = now + POLL_INTERVAL_NS;
    kymo_deliver(group, &batch);
}

/* Returns false when the group is to stop. */
static bool run_loop_once(struct group *group)
{
    uint64_t now = group->timers != NULL || group->pollers != 0 ? monotonic_ns() : 0;
    struct poll_batch batch;

    wake_sleepers(group, now);
    kymo_take_arrivals(group);
    spin_lock(&group->lock);
    if (group->ready_levels != 0 && group->pollers != 0 && now >= group->next_poll_ns &&
        !group->has_just_polled) {
        spin_unlock(&group->lock);
        kymo_poll(group, 0, &batch);
        kymo_deliver(group, &batch);
        group->next_poll_ns = now + POLL_INTERVAL_NS;
        spin_lock(&group->lock);
    }
    group->has_just_polled = false;
    if (group->ready_levels != 0) {
        run_fibers(group);
    } else if (group->arrivals != NULL || group->warm.count != 0 || group->spare_record != NULL) {
        spin_unlock(&group->lock);
        kymo_release_warm_stacks(&group->warm);
        kymo_free_spare_record();
    } else if (group->is_stopping) {
        set_word(group, KYMO_GROUP_STOPPED_NS, monotonic_ns());
        spin_unlock(&group->lock);
        return false;
    } else {
        sleep_in_poller(group);
        group->has_just_polled = true;
    }
    return true;
}

void *kymo_run_loop(void *argument)
{
    struct group *group = argument;
    void *signal_stack = kymo_add_overflow_stack();
    char name[16];

    snprintf(name, sizeof name, "kymo group %u", group->id % KYMO_GROUPS);
    pthread_setname_np(pthread_self(), name);
    kymo_own_group = group;
    kymo_adopt_context(&group->loop);
    spin_lock(&group->lock);
    set_word(group, KYMO_GROUP_IDLE_TIME, 0);
    set_word(group, KYMO_GROUP_STARTED_NS, monotonic_ns());
    set_word(group, KYMO_GROUP_STOPPED_NS, 0);
    set_word(group, KYMO_GROUP_THREAD_STATE, KYMO_THREAD_RUNNING + 1);
    spin_unlock(&group->lock);
    while (run_loop_once(group))
        continue;
    kymo_on_idle(group->executor);
    kymo_close_files(group);
    kymo_own_group = NULL;
    kymo_remove_overflow_stack(signal_stack);
    return NULL;
}
