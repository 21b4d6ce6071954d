/* Each field, flag and state at a known value, and the watchdog. */
#include "cases.h"

#include <malloc.h>
#include <sys/mman.h>

CASE(snapshots_refuse_what_they_do_not_know_and_start_nothing)
{
    struct kymo_group_snapshot figures;
    struct kymo_stack_pool_snapshot stacks;
    struct kymo_task_snapshot item;
    size_t count;
    uint64_t total;
    size_t allocated = mallinfo2().uordblks;

    for (unsigned id = 0; id < 2 * KYMO_GROUPS; id++) {
        int error = id < KYMO_GROUPS ? -ENOENT : -EINVAL;

        EXPECT(kymo_task_snapshots(id, &item, 1, sizeof item, &count, &total) == error);
        EXPECT(kymo_group_snapshot(id, &figures, sizeof figures) == error);
    }
    EXPECT(pool().arena_mappings == 0 && kymo_current_task_instance() == KYMO_NO_TASK_INSTANCE);
    EXPECT(mallinfo2().uordblks == allocated);

    kymo_fiber *fiber = spawn(OPTIONS(.name = "asleep"), sleep_until_cancelled, NULL);

    AWAIT(group(0).waiting == 1 && group(0).idle_waits > 0);
    allocated = mallinfo2().uordblks;
    EXPECT(task(0, "asleep").instance == 1 && group(0).members == 1 && pool().live_stacks == 1);
    EXPECT(mallinfo2().uordblks == allocated);
    for (size_t off = (size_t)-8; off != 24; off += 16) {
        EXPECT(kymo_group_snapshot(0, &figures, sizeof figures + off) == -EINVAL);
        EXPECT(kymo_stack_pool_snapshot(&stacks, sizeof stacks + off) == -EINVAL);
        EXPECT(kymo_task_snapshots(0, &item, 1, sizeof item + off, &count, &total) == -EINVAL);
    }
    EXPECT(kymo_group_snapshot(0, NULL, sizeof figures) == -EINVAL);
    EXPECT(kymo_task_snapshots(0, &item, 0, sizeof item, &count, &total) == -EINVAL);
    cancel_and_join(fiber);
}

CASE(a_thread_is_starting_and_then_running)
{
    holds_new_threads = true;

    kymo_fiber *fiber = spawn(IN(7), do_nothing, NULL);

    EXPECT(group(7).thread_state == KYMO_THREAD_STARTING && group(7).uptime_nanoseconds == 0);
    holds_new_threads = false;
    EXPECT(kymo_join(fiber) == 0 && group(7).thread_state == KYMO_THREAD_RUNNING);
}

static void sleep_pinned(void *unused)
{
    EXPECT(kymo_pin() == 0);
    sleep_until_cancelled(unused);
}

static void move_to_group_1(void *unused)
{
    (void)unused;
    EXPECT(kymo_migrate(1) == 0);
}

CASE(every_state_shows_while_a_fiber_hangs_the_group)
{
    atomic_bool is_released = false;
    kymo_fiber *fibers[] = {
        hang_group(1, "in the way", &is_released),
        spawn(OPTIONS(.name = "ended"), do_nothing, NULL),
        spawn(OPTIONS(.name = "asleep", .stack_size = 64 * KIB - 1), sleep_pinned, NULL),
        spawn(OPTIONS(.name = "moving"), move_to_group_1, NULL),
        hang_group(0, "hog", &is_released),
        spawn(OPTIONS(.name = "next", .priority = -3), do_nothing, NULL)};
    struct kymo_group_snapshot hung = group(0);

    EXPECT(hung.members == 5 && hung.ready == 1 && hung.waiting == 1 && hung.running == 1);
    EXPECT(hung.migrating == 1 && hung.finished == 1 && hung.pinned_members == 1);
    EXPECT(hung.timer_waits == 1 && hung.dispatches == 4 && hung.migrations_out == 0);
    EXPECT(task(0, "ended").state == KYMO_TASK_FINISHED &&
           task(0, "ended").stack_usable_bytes == 0);
    EXPECT(task(0, "moving").state == KYMO_TASK_MIGRATING && task(0, "hog").flags == 0);
    EXPECT(task(0, "next").state == KYMO_TASK_READY && task(0, "next").base_priority == -3);

    struct kymo_task_snapshot asleep = task(0, "asleep");

    EXPECT(asleep.state == KYMO_TASK_WAITING && asleep.stack_usable_bytes == 64 * KIB);
    EXPECT(asleep.flags == (KYMO_TASK_PINNED_FLAG | KYMO_TASK_TIMER_WAIT_FLAG));
    EXPECT(kymo_has_flag(&asleep, KYMO_TASK_PINNED_FLAG) &&
           !kymo_has_flag(&asleep, KYMO_TASK_FILE_WAIT_FLAG));
    EXPECT(kymo_cancel(fibers[3]) == 0 && kymo_cancel(fibers[4]) == 0 && kymo_sleep(2 * MS) == 0);
    EXPECT(task(0, "moving").flags == KYMO_TASK_DESTROY_REQUESTED_FLAG);
    EXPECT(task(0, "hog").flags == KYMO_TASK_DESTROY_REQUESTED_FLAG);

    struct kymo_group_snapshot later = group(0);

    EXPECT(!kymo_made_progress(&hung, &later) && later.idle_nanoseconds == hung.idle_nanoseconds);
    EXPECT(later.uptime_nanoseconds >= hung.uptime_nanoseconds + 2 * MS);
    is_released = true;
    for (unsigned i = 0; i < 6; i++)
        cancel_and_join(fibers[i]);
    later = group(0);
    EXPECT(kymo_made_progress(&hung, &later) && later.members == 0 && later.wakeups == 1);
}

CASE(an_idle_group_counts_its_time_and_each_wake_up)
{
    EXPECT(kymo_join(spawn(NULL, do_nothing, NULL)) == 0);
    AWAIT(group(0).idle_waits == group(0).poll_batches + 1);

    struct kymo_group_snapshot before = group(0);

    EXPECT(kymo_sleep(2 * MS) == 0);

    struct kymo_group_snapshot after = group(0);

    EXPECT(after.idle_nanoseconds >= before.idle_nanoseconds + 2 * MS);
    EXPECT(after.idle_nanoseconds - before.idle_nanoseconds ==
           after.uptime_nanoseconds - before.uptime_nanoseconds);
    EXPECT(kymo_spawn(NULL, NULL, do_nothing, NULL) == 0);
    AWAIT(group(0).idle_waits == before.idle_waits + 1);
    EXPECT(group(0).poll_batches == before.poll_batches + 1);
    EXPECT(group(0).poll_events == before.poll_events + 1);
}

static void keep_stack(void *unused)
{
    volatile char kept[8 * KIB];

    kept[0] = kept[sizeof kept - 1] = 42;
    sleep_until_cancelled(unused);
    EXPECT(kept[0] == 42 && kept[sizeof kept - 1] == 42);
}

FIBER_CASE(long_sleeps_get_the_advice_that_they_asked_for)
{
    const uint64_t asked[] = {KYMO_DORMANCY_COLD, KYMO_DORMANCY_PAGE_OUT, KYMO_DORMANCY_PAGE_OUT};
    kymo_fiber *fibers[8] = {
        spawn(NULL, keep_stack, NULL),
        spawn(OPTIONS(.dormancy = KYMO_DORMANCY_COLD, .dormancy_after_ns = 2 * HOUR), keep_stack,
              NULL)};

    for (unsigned i = 0; i < 6; i++) {
        refused_advice = i < 3 ? -1 : i == 3 ? MADV_COLD : MADV_PAGEOUT;
        fibers[2 + i] =
            spawn(OPTIONS(.dormancy = asked[i % 3], .stack_size = 64 * KIB), keep_stack, NULL);
        kymo_yield();
    }

    struct kymo_group_snapshot now = group(0);

    EXPECT(now.dormancy_candidates == 8 && now.dormancy_candidate_bytes == 640 * KIB);
    EXPECT(now.cold_stacks == 3 && now.cold_stack_bytes == 192 * KIB);
    EXPECT(now.cold_advice_attempts == 2 && now.pageout_advice_attempts == 4);
    EXPECT(now.cold_advice_accepted == 1 && now.pageout_advice_accepted == 2);
    EXPECT(now.cold_advice_failures == 1 && now.pageout_advice_failures == 2);
    for (unsigned i = 0; i < 8; i++)
        cancel_and_join(fibers[i]);
    EXPECT(group(0).dormancy_candidate_bytes == 0 && group(0).cold_stack_bytes == 0);
}

static void note_instance(void *instance)
{
    *(uint64_t *)instance = kymo_current_task_instance();
}

FIBER_CASE(instances_are_never_used_again)
{
    for (uint64_t latest = kymo_current_task_instance(), next = 0; latest < 50; latest = next)
        EXPECT(kymo_join(spawn(NULL, note_instance, &next)) == 0 && next > latest);
}

CASE(snapshots_add_up_and_keep_their_bounds_while_a_group_switches_flat_out)
{
    for (unsigned i = 0; i < 4; i++)
        EXPECT(kymo_spawn(NULL, NULL, yield_until_cancelled, NULL) == 0);
    AWAIT(group(0).dispatches > 0);

    struct kymo_group_snapshot before = group(0);

    for (size_t i = 0, end = before.dispatches + 2000; i < 600 || before.dispatches < end; i++) {
        struct kymo_group_snapshot now = group(0);
        struct kymo_task_snapshot items[7] = {0};
        size_t room = 1 + i % 6;
        size_t count;
        uint64_t total;
        uint64_t running = 0;

        EXPECT(now.ready + now.running == 4 && now.dispatches >= before.dispatches);
        EXPECT(kymo_task_snapshots(0, items, room, sizeof *items, &count, &total) == 0);
        EXPECT(total == 4 && count == (room < 4 ? room : 4));
        for (size_t at = 0; at < 7; at++) {
            EXPECT((items[at].instance != 0) == (at < count));
            running += items[at].state == KYMO_TASK_RUNNING;
        }
        EXPECT(running <= 1 && now.members == 4);
        before = now;
        if (i >= 600)
            sleep_us(100);
    }
}

static atomic_uint latest_health = UINT32_MAX;
static atomic_uint stalls;
static struct kymo_watchdog_report latest_stall;

static void on_health(const struct kymo_watchdog_report *report, void *context)
{
    EXPECT(context == &stalls && report->group == 3 && kymo_watchdog_stop() == -EDEADLK);
    /* A thread that is slow to get a processor makes a stall too, with no fiber to blame. */
    if (report->name != NULL && strncmp(report->name, "hog", 3) == 0) {
        latest_stall = *report;
        stalls++;
    }
    latest_health = report->health;
}

CASE(the_watchdog_tells_four_states_apart_and_names_each_hog)
{
    struct kymo_watchdog_options options = {sizeof options - 8, 5 * MS, on_health, &stalls};
    const char *names[] = {"hog 1", "hog 2"};
    atomic_bool is_released[2] = {false, false};

    EXPECT(kymo_watchdog_start(&options) == -EINVAL && kymo_watchdog_start(NULL) == -EINVAL);
    options.size = sizeof options;
    EXPECT(kymo_spawn(NULL, IN(3), sleep_until_cancelled, NULL) == 0);
    AWAIT(group(3).waiting == 1);
    EXPECT(kymo_watchdog_start(&options) == 0);
    EXPECT(kymo_watchdog_start(&options) == -EALREADY);
    AWAIT(latest_health != UINT32_MAX);
    EXPECT(latest_health == KYMO_GROUP_WAITING);

    kymo_fiber *busy = spawn(IN(3), yield_until_cancelled, NULL);

    AWAIT(latest_health == KYMO_GROUP_ADVANCING);
    cancel_and_join(busy);
    AWAIT(latest_health == KYMO_GROUP_WAITING);
    for (unsigned i = 0; i < 2; i++)
        EXPECT(kymo_spawn(NULL, OPTIONS(.name = names[i], .group = KYMO_IN_GROUP(3)), hang,
                          &is_released[i]) == 0);
    for (unsigned i = 0; i < 2; i++) {
        AWAIT(stalls == i + 1);
        EXPECT(latest_stall.health == KYMO_GROUP_STALLED && latest_stall.stalled_ns >= 5 * MS);
        EXPECT(latest_stall.instance == task(3, names[i]).instance);
        EXPECT(strcmp(latest_stall.name, names[i]) == 0);
        is_released[i] = true;
    }
    EXPECT(kymo_fiber_shutdown(NEVER) == 0);
    AWAIT(latest_health == KYMO_GROUP_IDLE);
    EXPECT(kymo_watchdog_stop() == 0 && stalls == 2);

    struct {
        struct kymo_watchdog_options known;
        uint64_t later;
    } newer = {options, 1};

    newer.known.size = sizeof newer;
    EXPECT(kymo_watchdog_start(&newer.known) == -EINVAL);
    newer.later = 0;
    EXPECT(kymo_watchdog_start(&newer.known) == 0 && kymo_watchdog_stop() == 0);
}
