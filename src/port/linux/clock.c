#include "clock.h"

#include "core/recorder.h"

#include <time.h>

#define NS_PER_SECOND UINT64_C(1000000000)

/* Without a cycle counter, a tick is 4 ns. */
#define CLOCK_SHIFT 2u

#define FREQUENCY_MAX 350000000u
#define CALIBRATION_NS 1000000u

/* A reading of the clock that took longer than this was interrupted, or found the caches cold. */
#define READING_CYCLES_MAX 512u
#define READING_TRIES 8u
#define CALIBRATION_TRIES 64u

struct kymo_counter kymo_counter;

struct reading {
    uint64_t cycles;
    uint64_t ns;
};

static uint64_t monotonic_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t kymo_clock_ticks(void)
{
    return monotonic_ns() >> CLOCK_SHIFT;
}

/* The quickest of some tries, or the first that takes no more than `enough` cycles. */
static struct reading read_both(unsigned tries, uint64_t enough)
{
    struct reading best = {0};
    uint64_t least = UINT64_MAX;

    for (; tries > 0 && least > enough; tries--) {
        uint64_t before = kymo_cycles();
        uint64_t ns = monotonic_ns();
        uint64_t took = kymo_cycles() - before;

        if (took < least) {
            least = took;
            best = (struct reading){before + took / 2, ns};
        }
    }
    return best;
}

struct kymo_anchor kymo_port_clock(void)
{
    if (!kymo_counter.is_cycles) {
        uint64_t ticks = kymo_clock_ticks();

        return (struct kymo_anchor){ticks, kymo_ns_to_uptime(ticks << CLOCK_SHIFT)};
    }

    struct reading now = read_both(READING_TRIES, READING_CYCLES_MAX);

    return (struct kymo_anchor){now.cycles >> kymo_counter.shift, kymo_ns_to_uptime(now.ns)};
}

static uint64_t measure_cycles_per_second(void)
{
    struct reading start = read_both(CALIBRATION_TRIES, 0);

    while (monotonic_ns() - start.ns < CALIBRATION_NS)
        continue;

    struct reading end = read_both(CALIBRATION_TRIES, 0);

    return (uint64_t)((double)(end.cycles - start.cycles) * 1e9 / (double)(end.ns - start.ns));
}

void kymo_choose_counter(bool may_use_cycles)
{
    if (kymo_counter.frequency != 0)
        return;
    if (!may_use_cycles || !kymo_cycles_are_trusted()) {
        kymo_counter = (struct kymo_counter){false, CLOCK_SHIFT, NS_PER_SECOND >> CLOCK_SHIFT};
        return;
    }

    uint64_t frequency = measure_cycles_per_second();

    while (frequency >> kymo_counter.shift > FREQUENCY_MAX)
        kymo_counter.shift++;
    kymo_counter.frequency = (uint32_t)(frequency >> kymo_counter.shift);
    kymo_counter.is_cycles = true;
}
