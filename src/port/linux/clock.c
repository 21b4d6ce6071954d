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

#define CHECK_INTERVAL_MS 8u

/*
 * If the counter gains or loses more than this between two checks, it has jumped. Within one check
 * interval, not even a time daemon's fastest slew comes to as much.
 */
#define JUMP_MS 1u

/* Less drift than this is left for a later check, so that most checks write nothing. */
#define DRIFT_TICKS_MIN 256u

struct kymo_counter kymo_counter;

/* The kymo_counter_lead of the latest check. It follows drift, and a jump leaves it as it is. */
static uint64_t lead;

static uint64_t clock_ticks(void)
{
    return monotonic_ns() >> CLOCK_SHIFT;
}

/* Reads both clocks, without taking the counter's jumps out. */
static struct kymo_anchor read_raw(void)
{
    struct kymo_clock_reading now = kymo_read_both_clocks(READING_TRIES, READING_CYCLES_MAX);

    return (struct kymo_anchor){now.cycles >> kymo_counter.shift, kymo_ns_to_uptime(now.ns)};
}

/* Partner: the loads in check_cycles, on another thread or under a signal handler. */
static bool add_if_unchanged(uint64_t *word, uint64_t seen, uint64_t amount)
{
    return __atomic_compare_exchange_n(word, &seen, seen + amount, false, __ATOMIC_SEQ_CST,
                                       __ATOMIC_SEQ_CST);
}

/*
 * Reads both clocks. A small disagreement is drift, and goes into the lead. A large one is a jump,
 * and goes into the offset.
 */
static struct kymo_anchor check_cycles(void)
{
    for (;;) {
        /* Partner of each load here: add_if_unchanged. */
        uint64_t offset = kymo_load_acquire(&kymo_counter.offset);
        uint64_t old_lead = kymo_load_acquire(&lead);
        struct kymo_anchor now = read_raw();

        now.counter -= offset;

        uint64_t gain = kymo_counter_lead(now, kymo_counter.frequency) - old_lead;
        uint64_t distance = (int64_t)gain < 0 ? -gain : gain;
        uint64_t by_clock = now.counter - gain;

        /* A child's time namespace may set the clock back further than the counter can follow. */
        if (distance <= kymo_counter.frequency / 1000 * JUMP_MS || (int64_t)by_clock <= 0) {
            if (distance >= DRIFT_TICKS_MIN)
                add_if_unchanged(&lead, old_lead, gain);
            return now;
        }
        /* If another check came in between, it may have dealt with this already. */
        if (kymo_load(&lead) == old_lead && add_if_unchanged(&kymo_counter.offset, offset, gain))
            return (struct kymo_anchor){by_clock, now.uptime};
    }
}

struct kymo_anchor kymo_port_clock(void)
{
    if (!kymo_counter.is_cycles) {
        uint64_t ticks = clock_ticks();

        return (struct kymo_anchor){ticks, kymo_ns_to_uptime(ticks << CLOCK_SHIFT)};
    }

    struct kymo_anchor now = check_cycles();
    /* This avoids the registry, which in a child of _Fork still has the parent's region. */
    const struct kymo_recorder *recorder = kymo_running();

    /* Partner: add_if_unchanged. If a stale value is published, the next check replaces it. */
    if (recorder != NULL)
        kymo_publish_lead(recorder, kymo_load(&lead));
    return now;
}

uint64_t kymo_checked_counter(void)
{
    if (!kymo_counter.is_cycles)
        return clock_ticks();

    uint64_t now = kymo_port_clock().counter;

    /* Partner: kymo_read_counter. */
    kymo_store(&kymo_counter.checked_at, now);
    return now;
}

void kymo_set_counter(uint64_t cycles_per_second)
{
    if (cycles_per_second == 0) {
        kymo_counter =
            (struct kymo_counter){.shift = CLOCK_SHIFT, .frequency = NS_PER_SECOND >> CLOCK_SHIFT};
        return;
    }
    kymo_counter = (struct kymo_counter){.is_cycles = true};
    while (cycles_per_second >> kymo_counter.shift > FREQUENCY_MAX)
        kymo_counter.shift++;
    kymo_counter.frequency = (uint32_t)(cycles_per_second >> kymo_counter.shift);
    kymo_counter.check_interval = (uint64_t)kymo_counter.frequency * CHECK_INTERVAL_MS / 1000;

    struct kymo_anchor now = read_raw();

    kymo_counter.checked_at = now.counter;
    lead = kymo_counter_lead(now, kymo_counter.frequency);
}

void kymo_choose_counter(bool may_use_cycles)
{
    if (kymo_counter.frequency == 0)
        kymo_set_counter(may_use_cycles ? kymo_measure_cycle_frequency() : 0);
}
