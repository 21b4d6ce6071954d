/* A watch crystal's counter, which moves only when the test says so. */
#ifndef KYMO_CONFIG_H
#define KYMO_CONFIG_H

#include <stdint.h>

extern uint64_t test_ticks;
extern _Thread_local uint32_t test_core;

#define KYMO_COUNTER() ((uint16_t)test_ticks)
#define KYMO_COUNTER_BITS 16
#ifndef KYMO_COUNTER_HZ
#define KYMO_COUNTER_HZ 32768
#endif
#define KYMO_CORES 2
#define KYMO_CORE_ID() test_core
#define KYMO_RING_ITEMS 256
#define KYMO_MAX_EXECUTORS 2
#define KYMO_HISTOGRAMS 1

#endif
