/*
 * Two threads, each on a processor of its own, that begin a round together. A round lasts by the
 * wall clock until both are done, so one that loses its processor cannot flatter the other.
 */
#ifndef KYMO_BENCH_LANES_H
#define KYMO_BENCH_LANES_H

#include "rounds.h"

#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

static _Alignas(128) atomic_uint arrivals;

/* Returns the time at which both were here. */
static inline uint64_t meet(void)
{
    unsigned ticket = atomic_fetch_add(&arrivals, 1);

    while (ticket % 2 == 0 && atomic_load(&arrivals) == ticket + 1)
        continue;
    return now_ns(CLOCK_MONOTONIC);
}

/* Ends a round of `count` steps. Only the first lane keeps figures. */
static inline void end_round(unsigned lane, double *best, uint64_t start_ns, unsigned count)
{
    double each = (double)(meet() - start_ns) / count;

    if (lane == 0 && (*best == 0 || each < *best))
        *best = each;
}

/* Runs `body` with 0 and with 1, on the first two processors that this process may use. */
static inline void run_lanes(void *(*body)(void *lane))
{
    pthread_t threads[2];
    cpu_set_t allowed;
    size_t processor = 0;

    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 || CPU_COUNT(&allowed) < 2)
        errx(1, "two processors are needed");
    for (uintptr_t lane = 0; lane < 2; lane++, processor++) {
        pthread_attr_t attributes;
        cpu_set_t only;

        while (!CPU_ISSET(processor, &allowed))
            processor++;
        CPU_ZERO(&only);
        CPU_SET(processor, &only);
        pthread_attr_init(&attributes);
        if (pthread_attr_setaffinity_np(&attributes, sizeof only, &only) != 0 ||
            pthread_create(&threads[lane], &attributes, body, (void *)lane) != 0)
            errx(1, "cannot start a thread on processor %zu", processor);
        pthread_attr_destroy(&attributes);
    }
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
}

#endif
