/* Runs the case that is named, or lists them all. */
#include "cases.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#define CASES_MAX 100u

static struct {
    const char *name;
    void (*body)(void *);
    bool is_fiber;
} cases[CASES_MAX];

static unsigned case_count;

atomic_int refused_advice = -1;
atomic_bool holds_new_threads;

/* A sanitizer calls it before its own memory is ready. */
__attribute__((no_sanitize("address", "thread"))) int madvise(void *addr, size_t len, int advice)
{
    if (advice != refused_advice)
        return (int)syscall(SYS_madvise, addr, len, advice);
    errno = EINVAL;
    return -1;
}

int pthread_setname_np(pthread_t target_thread, const char *name)
{
    (void)target_thread;
    (void)name;
    while (holds_new_threads)
        sleep_us(200);
    return 0;
}

void add_case(const char *name, void (*body)(void *), bool is_fiber)
{
    EXPECT(case_count < CASES_MAX);
    cases[case_count].name = name;
    cases[case_count].body = body;
    cases[case_count++].is_fiber = is_fiber;
}

kymo_fiber *spawn(const struct kymo_fiber_options *options, void (*body)(void *), void *argument)
{
    kymo_fiber *fiber;

    EXPECT(kymo_spawn(&fiber, options, body, argument) == 0);
    return fiber;
}

void cancel_and_join(kymo_fiber *fiber)
{
    EXPECT(kymo_cancel(fiber) == 0 && kymo_join(fiber) == 0);
}

struct kymo_group_snapshot group(unsigned id)
{
    struct kymo_group_snapshot now;

    EXPECT(kymo_group_snapshot(id, &now, sizeof now) == 0 && now.group == id);
    EXPECT(now.members == now.ready + now.waiting + now.running + now.migrating + now.finished);
    EXPECT(now.members < 1000000 && now.running <= 1 && now.pinned_members <= now.members);
    EXPECT(now.timer_waits <= now.waiting && now.dormancy_candidates <= now.timer_waits);
    EXPECT(now.descriptor_waits + now.file_waits + now.pending_file_submissions <= now.waiting);
    EXPECT(now.cold_stacks <= now.dormancy_candidates);
    EXPECT(now.idle_nanoseconds <= now.uptime_nanoseconds);
    return now;
}

struct kymo_stack_pool_snapshot pool(void)
{
    struct kymo_stack_pool_snapshot now;

    EXPECT(kymo_stack_pool_snapshot(&now, sizeof now) == 0);
    EXPECT(now.active_arenas == now.arena_mappings - now.arena_unmappings);
    EXPECT(now.live_usable_bytes <= now.reserved_bytes);
    return now;
}

struct kymo_task_snapshot task(unsigned id, const char *name)
{
    struct kymo_task_snapshot items[16];
    struct kymo_task_snapshot found = {0};
    size_t count;
    uint64_t total;
    unsigned matches = 0;

    EXPECT(kymo_task_snapshots(id, items, 16, sizeof *items, &count, &total) == 0);
    for (size_t i = 0; i < count; i++) {
        if (strcmp(items[i].name, name) == 0) {
            found = items[i];
            matches++;
        }
    }
    EXPECT(count == total && matches == 1);
    return found;
}

void do_nothing(void *unused)
{
    (void)unused;
}

void sleep_until_cancelled(void *unused)
{
    (void)unused;
    EXPECT(kymo_sleep(HOUR) == -ECANCELED && kymo_is_cancelled());
}

void yield_until_cancelled(void *unused)
{
    (void)unused;
    while (!kymo_is_cancelled())
        kymo_yield();
}

void hang(void *is_released)
{
    while (!*(atomic_bool *)is_released)
        sleep_us(200);
}

kymo_fiber *hang_group(unsigned id, const char *name, atomic_bool *is_released)
{
    kymo_fiber *fiber = spawn(OPTIONS(.name = name, .group = KYMO_IN_GROUP(id)), hang, is_released);

    AWAIT(task(id, name).state == KYMO_TASK_RUNNING);
    return fiber;
}

int main(int argc, char **argv)
{
    for (unsigned i = 0; i < case_count; i++) {
        if (argc == 1)
            puts(cases[i].name);
        if (argc == 1 || strcmp(argv[1], cases[i].name) != 0)
            continue;
        if (cases[i].is_fiber)
            EXPECT(kymo_join(spawn(NULL, cases[i].body, NULL)) == 0);
        else
            cases[i].body(argv[2]);
        EXPECT(kymo_fiber_shutdown(kymo_deadline_in(60000 * MS)) == 0);
        EXPECT(pool().live_stacks == 0 && pool().reserved_bytes == 0);
        EXPECT(kymo_last_fatal() == KYMO_NO_FATAL);
        return 0;
    }
    EXPECT(argc == 1);
    return 0;
}
