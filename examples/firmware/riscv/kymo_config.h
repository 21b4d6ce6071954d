#include "processor.h"

/* mtime has 64 bits, so nothing need call kymo_tick. */
#define KYMO_COUNTER() board_time()
#define KYMO_COUNTER_BITS 64
#define KYMO_COUNTER_HZ 10000000

#define KYMO_CORES 2
#define KYMO_CORE_ID() board_core()

#define KYMO_RING_ITEMS 2048
#define KYMO_REGION_SECTION ".noinit"
