/* What the cases of the fiber runtime share. Each runs in a process of its own. */
#ifndef KYMO_TESTS_FIBER_CASES_H
#define KYMO_TESTS_FIBER_CASES_H

#include "../programs/expect.h"

#include <kymo/fiber.h>
#include <kymo/snapshot.h>

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#define KIB ((size_t)1024)
#define MS UINT64_C(1000000)
#define HOUR (3600000 * MS)
#define NEVER KYMO_NO_DEADLINE

#define ADVICE_GUARD_INSTALL 102

void add_case(const char *name, void (*body)(void *), bool is_fiber);

#define DEFINE_CASE(name, is_fiber)                                                                \
    static void name(void *argument);                                                              \
    __attribute__((constructor)) static void add_##name(void)                                      \
    {                                                                                              \
        add_case(#name, name, is_fiber);                                                           \
    }                                                                                              \
    static void name(__attribute__((unused)) void *argument)

/* One runs on the main thread with the program's second argument, and the other in a fiber of group
 * 0. */
#define CASE(name) DEFINE_CASE(name, false)
#define FIBER_CASE(name) DEFINE_CASE(name, true)

/* The limit is only against a hang. */
#define AWAIT(condition)                                                                           \
    for (uint64_t limit = monotonic_ns() + 60000 * MS; !(condition); kymo_sleep(MS / 5))           \
    expect(monotonic_ns() < limit, __FILE__, __LINE__, #condition)

#define OPTIONS(...)                                                                               \
    (&(struct kymo_fiber_options){.size = sizeof(struct kymo_fiber_options), __VA_ARGS__})
#define IN(number) OPTIONS(.group = KYMO_IN_GROUP(number))

kymo_fiber *spawn(const struct kymo_fiber_options *options, void (*body)(void *), void *argument);
void cancel_and_join(kymo_fiber *fiber);

/* These check what must hold in every snapshot. */
struct kymo_group_snapshot group(unsigned id);
struct kymo_stack_pool_snapshot pool(void);

/* The one member of the group that has this name. */
struct kymo_task_snapshot task(unsigned id, const char *name);

/* Bodies. The last holds its group until the atomic_bool is set. */
void do_nothing(void *unused);
void sleep_until_cancelled(void *unused);
void yield_until_cancelled(void *unused);
void hang(void *is_released);

/* Spawns `hang`, and waits until it runs. */
kymo_fiber *hang_group(unsigned id, const char *name, atomic_bool *is_released);

/* madvise fails for this advice, and while the flag is set no group's thread gets to its loop. */
extern atomic_int refused_advice;
extern atomic_bool holds_new_threads;

#endif
