/*
 * The counter: the processor's where the kernel trusts it, else CLOCK_MONOTONIC. The processor's
 * may jump or be reset, as in a suspend, so it is kept in step with that clock.
 *
 * All but kymo_choose_counter take no lock, call only clock_gettime, and are safe in a signal
 * handler.
 *
 * The counter is slowed to at most 350 MHz, so that 22 bits outlast the 8 ms. One rule then covers
 * both long gaps and drift. A silence longer than a wrap begins with an anchor of its own, so the
 * events before it can still be dated backwards after their own anchor is overwritten.
 *
 * Each anchor also checks the counter against CLOCK_MONOTONIC, and moves a jump, as after a
 * suspend, into an offset. The region publishes the counter's lead over that clock, so a reader
 * needs only the clock.
 */
#ifndef KYMO_PORT_CLOCK_H
#define KYMO_PORT_CLOCK_H

#include "cycles.h"
#include "format/hints.h"
#include "format/shared_memory.h"

#include <stdbool.h>
#include <stdint.h>

struct kymo_counter {
    /* These four are chosen once, before the first start. */
    bool is_cycles;
    /* Slows the counter until a wrap of 22 bits outlasts the anchor interval. */
    uint8_t shift;
    uint32_t frequency;
    /* For this many ticks after `checked_at`, the counter needs no check against the clock. */
    uint64_t check_interval;
    uint64_t checked_at;
    /* The sum of the counter's jumps, in ticks. */
    uint64_t offset;
};

extern __attribute__((visibility("hidden"))) struct kymo_counter kymo_counter;

/* Takes the cycle counter at a known rate, or CLOCK_MONOTONIC for 0. */
void kymo_set_counter(uint64_t cycles_per_second);

/* Takes a millisecond the first time, if it measures the cycle counter. */
void kymo_choose_counter(bool may_use_cycles);

/* Reads the counter together with the clock. */
uint64_t kymo_checked_counter(void);

/*
 * The result includes any jump that no check has seen yet. So use it only if it is within 8 ms
 * after a checked reading, such as a ring's anchor.
 */
static inline uint64_t kymo_unchecked_cycles(void)
{
    uint64_t ticks = kymo_cycles() >> kymo_counter.shift;

    /* Partner: check_cycles. A stale offset only leads to a check. */
    return ticks - kymo_load(&kymo_counter.offset);
}

static inline uint64_t kymo_read_counter(void)
{
    if (kymo_counter.is_cycles) {
        uint64_t now = kymo_unchecked_cycles();

        /* Partner: kymo_checked_counter. */
        if (kymo_likely(now - kymo_load(&kymo_counter.checked_at) < kymo_counter.check_interval))
            return now;
    }
    return kymo_checked_counter();
}

#endif
