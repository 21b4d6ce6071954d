/*
 * Prints what one event, one run and their peers cost after a large working set has flushed the
 * caches. Each is the median of its samples, less that of reading the clock twice. A flush takes
 * milliseconds, so an event usually needs a new mark too, as it would in a program that is so busy.
 */
#include "flush.h"
#include "lttng_provider.h"
#include "rounds.h"

#include <kymo/kymo.h>

#include <stdio.h>
#include <stdlib.h>

#define SAMPLES 31
#define TASK 0x55550000a000

/* So that no case comes into the cache with the code around it. */
#define APART __attribute__((aligned(4096)))

static kymo_executor *loop;

APART static void read_the_counter(void)
{
    read_counter_once();
}

APART static void record_event(void)
{
    kymo_record(KYMO_USER(1), 1);
}

APART static void run_task(void)
{
    kymo_on_run_begin(loop, TASK);
    kymo_on_run_end(loop, TASK);
}

APART static void record_tracepoint(void)
{
    lttng_ust_tracepoint(kymo_bench, word, 1);
}

static struct {
    const char *name;
    void (*work)(void);
    uint64_t ns[SAMPLES];
} cases[] = {{"clock", NULL, {0}},
             {"counter", read_the_counter, {0}},
             {"event", record_event, {0}},
             {"run", run_task, {0}},
             {"tracepoint", record_tracepoint, {0}}};

APART static uint64_t time_cold(void (*work)(void))
{
    flush_caches();
    /* The clock itself is to be warm. */
    now_ns(CLOCK_MONOTONIC);

    uint64_t start_ns = now_ns(CLOCK_MONOTONIC);

    if (work != NULL)
        work();
    return now_ns(CLOCK_MONOTONIC) - start_ns;
}

static int compare(const void *first, const void *second)
{
    uint64_t a = *(const uint64_t *)first, b = *(const uint64_t *)second;

    return (a > b) - (a < b);
}

static double median(uint64_t ns[SAMPLES])
{
    size_t middle = SAMPLES / 2;

    qsort(ns, SAMPLES, sizeof *ns, compare);
    return (double)ns[middle];
}

int main(void)
{
    size_t count = sizeof cases / sizeof *cases - !lttng_ust_tracepoint_enabled(kymo_bench, word);

    if (kymo_start(NULL) != 0)
        return 1;
    loop = kymo_executor_open("loop");
    kymo_node_adopt(kymo_node_open("task"), TASK);
    /* Cold is not new: each buffer has its pages by now. */
    for (size_t i = 1; i < count; i++) {
        for (unsigned call = 0; call < 5 * CALLS; call++)
            cases[i].work();
    }
    for (size_t sample = 0; sample < SAMPLES; sample++) {
        for (size_t i = 0; i < count; i++)
            cases[i].ns[sample] = time_cold(cases[i].work);
    }
    for (size_t i = 1; i < count; i++)
        printf("%s %f\n", cases[i].name, median(cases[i].ns) - median(cases[0].ns));
    return 0;
}
