/*
 * Measuring the processor's cycle counter against CLOCK_MONOTONIC, for the library and the command.
 * It needs libc, so the core does not include this.
 */
#ifndef KYMO_FORMAT_CYCLE_COUNTER_H
#define KYMO_FORMAT_CYCLE_COUNTER_H

#include "monotonic.h"

#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#ifdef __x86_64__
#include <cpuid.h>

#define KYMO_HAS_CYCLE_COUNTER true

#define KYMO_POWER_MANAGEMENT_LEAF 0x80000007u
#define KYMO_INVARIANT_TSC (1u << 8)

/* Whether the counter runs at one rate, and agrees between processors. */
static inline bool kymo_cycles_are_trusted(void)
{
    unsigned a, b, c, d;
    char sources[256] = " ";

    if (!__get_cpuid(KYMO_POWER_MANAGEMENT_LEAF, &a, &b, &c, &d) || (d & KYMO_INVARIANT_TSC) == 0)
        return false;

    /* The kernel takes the counter off this list when it finds processors that disagree. */
    int file = open("/sys/devices/system/clocksource/clocksource0/available_clocksource",
                    O_RDONLY | O_CLOEXEC);

    if (file < 0)
        return false;

    ssize_t size = read(file, sources + 1, sizeof sources - 2);

    close(file);
    return size > 0 && strstr(sources, " tsc ") != NULL;
}

static inline uint64_t kymo_raw_cycles(void)
{
    return __builtin_ia32_rdtsc();
}
#else
#define KYMO_HAS_CYCLE_COUNTER false

static inline bool kymo_cycles_are_trusted(void)
{
    return false;
}

static inline uint64_t kymo_raw_cycles(void)
{
    return 0;
}
#endif

#define KYMO_CALIBRATION_NS 1000000u
#define KYMO_CALIBRATION_TRIES 64u
#define KYMO_CALIBRATION_ROUNDS 3u

/* The counter and CLOCK_MONOTONIC at one moment. */
struct kymo_clock_reading {
    uint64_t cycles;
    uint64_t ns;
};

/* Returns the quickest of some tries, or the first that takes no more than `enough` cycles. */
static inline struct kymo_clock_reading kymo_read_both_clocks(unsigned tries, uint64_t enough)
{
    struct kymo_clock_reading best = {0};
    uint64_t least = UINT64_MAX;

    for (; tries > 0 && least > enough; tries--) {
        uint64_t before = kymo_raw_cycles();
        uint64_t ns = monotonic_ns();
        uint64_t took = kymo_raw_cycles() - before;

        if (took < least) {
            least = took;
            best = (struct kymo_clock_reading){before + took / 2, ns};
        }
    }
    return best;
}

static inline struct kymo_clock_reading kymo_read_both_clocks_at(uint64_t ns)
{
    while (monotonic_ns() < ns)
        continue;
    return kymo_read_both_clocks(KYMO_CALIBRATION_TRIES, 0);
}

static inline double kymo_cycle_rate(struct kymo_clock_reading from, struct kymo_clock_reading to)
{
    return (double)(int64_t)(to.cycles - from.cycles) * 1e9 / (double)(to.ns - from.ns);
}

/* Returns cycles a second, or 0 without a trusted counter. It takes a millisecond. */
static inline uint64_t kymo_measure_cycle_frequency(void)
{
    for (unsigned round = 0; round < KYMO_CALIBRATION_ROUNDS && kymo_cycles_are_trusted();
         round++) {
        struct kymo_clock_reading start = kymo_read_both_clocks_at(0);
        struct kymo_clock_reading half =
            kymo_read_both_clocks_at(start.ns + KYMO_CALIBRATION_NS / 2);
        struct kymo_clock_reading end = kymo_read_both_clocks_at(half.ns + KYMO_CALIBRATION_NS / 2);
        double first = kymo_cycle_rate(start, half);
        double second = kymo_cycle_rate(half, end);

        /* The halves disagree if the counter jumped in one of them. */
        if (first > second * 0.99 && first < second * 1.01)
            return (uint64_t)kymo_cycle_rate(start, end);
    }
    return 0;
}

#endif
