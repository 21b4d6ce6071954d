#include "clock.h"

#include "core/recorder.h"
#include "format/cycle_counter.h"

#define NS_PER_SECOND UINT64_C(1000000000)

/* Without a cycle counter, a tick is 4 ns. */
#define CLOCK_SHIFT 2u

#define FREQUENCY_MAX 350000000u

/* A reading of the clock that took longer than this was interrupted, or found the caches cold. */
#define READING_CYCLES_MAX 512u
#define READING_TRIES 8u

struct kymo_counter kymo_counter;

uint64_t kymo_clock_ticks(void)
{
    return monotonic_ns() >> CLOCK_SHIFT;
}

struct kymo_anchor kymo_port_clock(void)
{
    if (!kymo_counter.is_cycles) {
        uint64_t ticks = kymo_clock_ticks();

        return (struct kymo_anchor){ticks, kymo_ns_to_uptime(ticks << CLOCK_SHIFT)};
    }

    struct kymo_clock_reading now = kymo_read_both_clocks(READING_TRIES, READING_CYCLES_MAX);

    return (struct kymo_anchor){now.cycles >> kymo_counter.shift, kymo_ns_to_uptime(now.ns)};
}

void kymo_set_counter(uint64_t cycles_per_second)
{
    if (cycles_per_second == 0) {
        kymo_counter = (struct kymo_counter){false, CLOCK_SHIFT, NS_PER_SECOND >> CLOCK_SHIFT};
        return;
    }

    uint8_t shift = 0;

    while (cycles_per_second >> shift > FREQUENCY_MAX)
        shift++;
    kymo_counter = (struct kymo_counter){true, shift, (uint32_t)(cycles_per_second >> shift)};
}

void kymo_choose_counter(bool may_use_cycles)
{
    if (kymo_counter.frequency == 0)
        kymo_set_counter(may_use_cycles ? kymo_measure_cycle_frequency() : 0);
}
