/*
 * The default sizes. The counter is a word that the benchmark moves on by itself: it costs as much
 * to read as a timer's register, and every run takes the same path.
 */
#ifndef KYMO_CONFIG_H
#define KYMO_CONFIG_H

#include <stdint.h>

extern volatile uint32_t bench_counter;

#define KYMO_COUNTER() bench_counter
#define KYMO_COUNTER_HZ 25000000
#ifndef KYMO_COUNTER_BITS
#define KYMO_COUNTER_BITS 32
#endif

/* Only for the builds that check the ports. */
#ifdef KYMO_CORES
extern volatile uint32_t bench_core;
#define KYMO_CORE_ID() bench_core
#endif

#endif
