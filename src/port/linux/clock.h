/* The counter: the processor's where the kernel trusts it, else CLOCK_MONOTONIC. */
#ifndef KYMO_PORT_CLOCK_H
#define KYMO_PORT_CLOCK_H

#include "cycles.h"

#include <stdbool.h>
#include <stdint.h>

/* Chosen once, before the first start. */
struct kymo_counter {
    bool is_cycles;
    /* Slows the counter until a wrap of 22 bits outlasts the anchor interval. */
    uint8_t shift;
    uint32_t frequency;
};

extern __attribute__((visibility("hidden"))) struct kymo_counter kymo_counter;

/* Takes the cycle counter at a known rate, or CLOCK_MONOTONIC for 0. It makes no system call. */
void kymo_set_counter(uint64_t cycles_per_second);

/* Takes a millisecond the first time, if it measures the cycle counter. */
void kymo_choose_counter(bool may_use_cycles);

uint64_t kymo_clock_ticks(void);

static inline uint64_t kymo_scaled_cycles(void)
{
    return kymo_cycles() >> kymo_counter.shift;
}

#endif
