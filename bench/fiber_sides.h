/* The work that each fiber library is given. It is the same for all, on stacks of one size. */
#ifndef KYMO_BENCH_FIBER_SIDES_H
#define KYMO_BENCH_FIBER_SIDES_H

#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

/* kymo's default, and Boost's. */
#define STACK_SIZE (128 << 10)
#define BURST 10000u
#define CROWD 10000u

/* A case that a library lacks is NULL. */
struct side {
    const char *name;
    /* Calls `work` where this library's fibers can be used. */
    void (*enter)(void (*work)(void));
    /* Two fibers yield to each other, `count` times in all. */
    void (*yield)(unsigned count);
    /* Two fibers pass a number to and fro, `count` times in all, by two channels that hold one. */
    void (*handoff)(unsigned count);
    /* Spawns `at_once` fibers that only count their run, and joins them, until there were `count`.
     */
    void (*spawn)(unsigned count, unsigned at_once);
};

/* The cases for two processors, and for many fibers. `yield` too may run on two threads at once. */
struct scaled_side {
    const struct side *side;
    /* `spawn` with one at a time, for any number of threads. */
    void (*spawn_singly)(unsigned count);
    /* One half of `handoff`. Another thread does the other. */
    void (*cross)(unsigned count, bool asks);
    /* Calls `work` in one of CROWD fibers. The others only yield. */
    void (*in_crowd)(void (*work)(void (*yield)(void)));
};

#ifdef __cplusplus
extern "C" {
#endif
/* Before kymo_side is used, and while the process may still use all its processors. */
void start_kymo(void);

extern const struct side kymo_side;
/* The same, for after kymo_stop. */
extern const struct side stopped_side;
extern const struct side boost_side;
extern const struct side guarded_boost_side;
extern const struct side state_threads_side;
extern const struct scaled_side kymo_scaled;
extern const struct scaled_side boost_scaled;
#ifdef __cplusplus
}
#endif

static inline void require(bool holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "the benchmark could not %s\n", what);
        _Exit(1);
    }
}

/* For this thread and those that it starts. Returns its number. */
static inline size_t stay_on_one_processor(void)
{
    size_t processor = (size_t)sched_getcpu();
    cpu_set_t only;

    CPU_ZERO(&only);
    CPU_SET(processor, &only);
    require(sched_setaffinity(0, sizeof only, &only) == 0, "keep to one processor");
    return processor;
}

#endif
