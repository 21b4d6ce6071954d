/* For the counters that no example has: COUNTER is 16, with ticks, or 64 for a wide one. */
#include "processor.h"

uint64_t board_time(void);

#define KYMO_COUNTER() ((uint16_t)(board_time() / 8))
#define KYMO_COUNTER_BITS 16
#define KYMO_COUNTER_HZ (BOARD_TICKS_PER_US * 1000000 / 8)
#if COUNTER == 64
#define KYMO_WIDE_COUNTER() (board_time() / 8)
#endif

#ifdef __riscv
#define KYMO_CORES 2
#define KYMO_CORE_ID() board_core()
#endif

#define KYMO_RING_ITEMS 2048
#define KYMO_MAX_EXECUTORS 4
#define KYMO_HISTOGRAMS (COUNTER == 64)
