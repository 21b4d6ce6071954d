/* Cases take turns in short rounds, and each keeps its best of thread CPU time, so noise hits them
 * alike. */
#ifndef KYMO_BENCH_ROUNDS_H
#define KYMO_BENCH_ROUNDS_H

#include <stdint.h>
#include <time.h>

#define ROUNDS 100
#define CALLS 200000u

static inline uint64_t now_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

static inline void read_counter_once(void)
{
#ifdef __x86_64__
    __asm__ volatile("rdtsc" : : : "rax", "rdx");
#else
    now_ns(CLOCK_MONOTONIC);
#endif
}

static inline void read_counter(void)
{
    for (unsigned i = 0; i < CALLS; i++)
        read_counter_once();
}

/* After `count` pieces of work that began at `start` of this thread's time. */
static inline void keep_least(double *best, uint64_t start, unsigned count)
{
    double each = (double)(now_ns(CLOCK_THREAD_CPUTIME_ID) - start) / count;

    if (*best == 0 || each < *best)
        *best = each;
}

static inline void keep_best(double *best, void (*work)(void))
{
    uint64_t start = now_ns(CLOCK_THREAD_CPUTIME_ID);

    work();
    keep_least(best, start, CALLS);
}

#endif
