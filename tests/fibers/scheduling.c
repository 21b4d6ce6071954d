/* Fibers' lives, their order, their timers, and their moves between groups. */
#include "cases.h"

#include "fiber/timers.h"

#include <fenv.h>

static char order[16];

static void note_twice(void *letter)
{
    strncat(order, letter, 1);
    kymo_yield();
    strncat(order, letter, 1);
}

FIBER_CASE(priorities_come_first_and_equals_take_turns)
{
    kymo_fiber *lowest = spawn(OPTIONS(.priority = KYMO_PRIORITY_MIN), note_twice, "z");

    kymo_yield();
    EXPECT(kymo_spawn(NULL, NULL, note_twice, "m") == 0);
    EXPECT(kymo_spawn(NULL, NULL, note_twice, "n") == 0);
    EXPECT(kymo_spawn(NULL, OPTIONS(.priority = KYMO_PRIORITY_MAX), note_twice, "a") == 0);
    EXPECT(kymo_join(lowest) == 0 && strcmp(order, "aamnmnzz") == 0);
}

static void join_self(void *handle)
{
    EXPECT(kymo_join(*(kymo_fiber **)handle) == -EDEADLK);
    EXPECT(kymo_fiber_shutdown(NEVER) == -EDEADLK);
}

CASE(bad_calls_are_refused)
{
    const struct kymo_fiber_options *bad[] = {&(struct kymo_fiber_options){.size = 8},
                                              OPTIONS(.stack_size = 16 * KIB - 1),
                                              OPTIONS(.stack_size = SIZE_MAX),
                                              OPTIONS(.priority = KYMO_PRIORITY_MAX + 1),
                                              OPTIONS(.priority = KYMO_PRIORITY_MIN - 1),
                                              OPTIONS(.dormancy = 3),
                                              IN(KYMO_GROUPS)};
    kymo_fiber *fiber;

    for (size_t i = 0; i < sizeof bad / sizeof(void *); i++)
        EXPECT(kymo_spawn(&fiber, bad[i], do_nothing, NULL) == -EINVAL);
    EXPECT(kymo_spawn(NULL, NULL, NULL, NULL) == -EINVAL);
    EXPECT(kymo_spawn(NULL, IN(KYMO_FIRST_DEDICATED_GROUP), do_nothing, NULL) == -EPERM);
    EXPECT(kymo_join(NULL) == -EINVAL && kymo_detach(NULL) == -EINVAL);
    EXPECT(kymo_cancel(NULL) == -EINVAL && kymo_allow_cancel(0) == -EPERM);
    EXPECT(kymo_migrate(1) == -EPERM && kymo_pin() == -EPERM && kymo_current_group() == -EPERM);
    EXPECT(kymo_group_reserve() == -EPERM && kymo_group_release() == -EPERM);
    EXPECT(kymo_spawn(&fiber, NULL, join_self, &fiber) == 0 && kymo_join(fiber) == 0);
}

FIBER_CASE(a_detached_fiber_is_reaped_before_or_after_its_end)
{
    kymo_fiber *ended = spawn(NULL, do_nothing, NULL);

    EXPECT(kymo_detach(spawn(NULL, do_nothing, NULL)) == 0 && group(0).members == 3);
    kymo_yield();
    EXPECT(group(0).members == 2 && group(0).finished == 1);
    EXPECT(kymo_detach(ended) == 0 && group(0).members == 1);
}

static void clean_up_after_cancel(void *is_released)
{
    uint64_t deadline = kymo_deadline_in(MS);

    EXPECT(kymo_allow_cancel(0) == 1);
    AWAIT(kymo_is_cancelled() && *(atomic_bool *)is_released);
    EXPECT(kymo_sleep(MS) == 0 && monotonic_ns() >= deadline && kymo_allow_cancel(1) == 0);
    EXPECT(kymo_sleep(HOUR) == -ECANCELED && kymo_sleep(HOUR) == -ECANCELED);
}

FIBER_CASE(cancel_ends_this_wait_and_later_ones)
{
    atomic_bool is_released = true;
    kymo_fiber *asleep = spawn(IN(1), sleep_until_cancelled, NULL);

    AWAIT(group(1).timer_waits == 1);
    cancel_and_join(asleep);
    cancel_and_join(spawn(NULL, sleep_until_cancelled, NULL));
    cancel_and_join(spawn(NULL, clean_up_after_cancel, &is_released));
    EXPECT(group(1).timer_waits == 0 && !kymo_is_cancelled());
}

CASE(shutdown_waits_for_every_fiber_and_a_spawn_starts_afresh)
{
    for (int round = 0; round < 2; round++) {
        atomic_bool is_released = false;
        kymo_fiber *slow = spawn(IN(1), clean_up_after_cancel, &is_released);

        for (unsigned i = 0; i < 9; i++)
            EXPECT(kymo_spawn(NULL, IN(i % 3), sleep_until_cancelled, NULL) == 0);
        AWAIT(group(1).thread_state == KYMO_THREAD_RUNNING);
        EXPECT(kymo_fiber_shutdown(kymo_deadline_in(5 * MS)) == -ETIMEDOUT);
        EXPECT(kymo_spawn(NULL, NULL, do_nothing, NULL) == -ESHUTDOWN);
        is_released = true;
        EXPECT(kymo_fiber_shutdown(NEVER) == 0 && group(1).thread_state == KYMO_THREAD_STOPPED);
        EXPECT(group(0).members == 0 && group(1).members == 1 && kymo_join(slow) == 0);

        uint64_t uptime = group(1).uptime_nanoseconds;

        EXPECT(kymo_sleep(MS) == 0 && uptime > 0 && group(1).uptime_nanoseconds == uptime);
    }
}

CASE(the_timer_heap_always_has_the_earliest_first)
{
    static struct timer timers[100];
    struct timer *root = NULL;
    unsigned seed = 1;

    for (unsigned step = 0; step < 10000; step++) {
        struct timer *timer = root != NULL && step % 4 == 0 ? root : &timers[rand_r(&seed) % 100];
        uint64_t earliest = NEVER;

        if (timer->previous != NULL) {
            kymo_remove_timer(&root, timer);
        } else {
            timer->deadline = (unsigned)rand_r(&seed) % 200;
            kymo_add_timer(&root, timer);
        }
        for (unsigned i = 0; i < 100; i++) {
            if (timers[i].previous != NULL && timers[i].deadline < earliest)
                earliest = timers[i].deadline;
        }
        EXPECT((root != NULL ? root->deadline : NEVER) == earliest);
    }
}

FIBER_CASE(a_busy_group_still_sees_to_timers_and_arrivals)
{
    kymo_fiber *busy = spawn(IN(1), yield_until_cancelled, NULL);

    EXPECT(kymo_migrate(1) == 0);
    for (uint64_t ns = 0; ns < 2 * MS; ns = ns * 8 + 1) {
        uint64_t deadline = kymo_deadline_in(ns);

        EXPECT(kymo_sleep(ns) == 0 && monotonic_ns() >= deadline);
    }
    cancel_and_join(busy);
    EXPECT(kymo_deadline_in(UINT64_MAX - 1) == NEVER);
}

static void note_group(void *id)
{
    *(int *)id = kymo_current_group();
}

FIBER_CASE(migration_changes_the_thread_unless_pinned)
{
    uint64_t instance = kymo_current_task_instance();
    pid_t thread = gettid();
    int childs_group = -1;

    EXPECT(kymo_pin() == 0);
    EXPECT(kymo_pin() == 0 && group(0).pinned_members == 1);
    EXPECT(kymo_migrate(5) == -EBUSY && kymo_unpin() == 0);
    EXPECT(kymo_migrate(5) == -EBUSY && kymo_migrate(0) == 0 && kymo_unpin() == 0);
    EXPECT(kymo_unpin() == -EINVAL && group(0).pinned_members == 0);
    EXPECT(kymo_migrate(KYMO_GROUPS) == -EINVAL && kymo_migrate(5) == 0);
    EXPECT(kymo_current_group() == 5 && gettid() != thread);
    EXPECT(kymo_current_task_instance() == instance);
    EXPECT(kymo_join(spawn(NULL, note_group, &childs_group)) == 0 && childs_group == 5);
    EXPECT(kymo_migrate(6) == 0 && kymo_migrate(0) == 0 && kymo_migrate(6) == 0);
    EXPECT(group(0).migrations_out == 2 && group(0).migrations_in == 1);
    EXPECT(group(6).migrations_out == 1 && group(6).migrations_in == 2);
}

static void end_in_own_group(void *id)
{
    EXPECT(kymo_migrate(128) == -EPERM && (*(int *)id = kymo_group_reserve()) > 0);
    EXPECT(kymo_migrate((unsigned)*(int *)id) == 0 && kymo_pin() == 0);
}

FIBER_CASE(a_dedicated_group_is_its_reservers_alone)
{
    int other = 0;

    EXPECT(kymo_group_release() == -EINVAL && kymo_group_reserve() == 128);
    EXPECT(kymo_group_reserve() == -EALREADY && group(128).dedicated && group(128).reserved);
    EXPECT(!group(0).dedicated && !group(0).reserved);
    for (int round = 0; round < 2; round++) {
        EXPECT(kymo_join(spawn(NULL, end_in_own_group, &other)) == 0 && other == 129);
        EXPECT(!group(129).reserved && group(129).pinned_members == 0);
    }
    EXPECT(kymo_migrate(128) == 0 && kymo_group_release() == -EBUSY);

    kymo_fiber *left_behind = spawn(NULL, sleep_until_cancelled, NULL);

    EXPECT(kymo_migrate(0) == 0 && kymo_group_release() == 0 && !group(128).reserved);
    EXPECT(kymo_migrate(128) == -EPERM && kymo_group_reserve() == 129);
    cancel_and_join(left_behind);
}

static void keep_rounding(void *mode)
{
    volatile double three = 3;

    EXPECT(fegetround() == FE_TOWARDZERO && fesetround(*(int *)mode) == 0);

    volatile double third = 1 / three;

    kymo_yield();
    EXPECT(fegetround() == *(int *)mode && 1 / three == third && kymo_migrate(1) == 0);
    EXPECT(fegetround() == *(int *)mode && 1 / three == third);
}

FIBER_CASE(each_fiber_has_its_own_rounding_mode)
{
    EXPECT(fesetround(FE_TOWARDZERO) == 0);

    kymo_fiber *up = spawn(NULL, keep_rounding, &(int){FE_UPWARD});
    kymo_fiber *down = spawn(NULL, keep_rounding, &(int){FE_DOWNWARD});

    EXPECT(kymo_join(up) == 0 && kymo_join(down) == 0 && fegetround() == FE_TOWARDZERO);
}
