/*
 * Prints what an event and its peers cost, as "name nanoseconds" lines. The cases take turns in
 * short rounds, and each keeps its best round of thread CPU time, so noise hits them alike.
 */
#include "lttng_provider.h"

#include <kymo/kymo.h>

#include <stdio.h>
#include <time.h>

#define ROUNDS 100
#define CALLS 200000u

static uint64_t now_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

static void read_counter(void)
{
    for (unsigned i = 0; i < CALLS; i++) {
#ifdef __x86_64__
        __asm__ volatile("rdtsc" : : : "rax", "rdx");
#else
        now_ns(CLOCK_MONOTONIC);
#endif
    }
}

static void record_event(void)
{
    for (unsigned i = 0; i < CALLS; i++)
        kymo_record(KYMO_USER(1), i);
}

static void record_tracepoint(void)
{
    for (unsigned i = 0; i < CALLS; i++)
        lttng_ust_tracepoint(kymo_bench, word, i);
}

static void keep_best(double *best, void (*work)(void))
{
    uint64_t start = now_ns(CLOCK_THREAD_CPUTIME_ID);

    work();

    double each = (double)(now_ns(CLOCK_THREAD_CPUTIME_ID) - start) / CALLS;

    if (*best == 0 || each < *best)
        *best = each;
}

int main(void)
{
    double counter = 0, event = 0, class_off = 0, not_started = 0, tracepoint = 0;

    for (int round = 0; round < ROUNDS; round++)
        keep_best(&not_started, record_event);
    if (kymo_start(NULL) != 0)
        return 1;
    for (int round = 0; round < ROUNDS; round++) {
        keep_best(&counter, read_counter);
        keep_best(&event, record_event);
        keep_best(&tracepoint, record_tracepoint);
        kymo_disable(KYMO_CLASS_USER);
        keep_best(&class_off, record_event);
        kymo_enable(KYMO_CLASS_USER);
    }
    printf("counter %f\nevent %f\nclass_off %f\nnot_started %f\n", counter, event, class_off,
           not_started);
    if (lttng_ust_tracepoint_enabled(kymo_bench, word))
        printf("tracepoint %f\n", tracepoint);
    return 0;
}
