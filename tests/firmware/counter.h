/* What the programs need to know of this kymo_config.h. */
#ifndef COUNTER_H
#define COUNTER_H

#include "kymo_config.h"

#ifndef KYMO_CORES
#define KYMO_CORES 1
#endif

#if defined(KYMO_WIDE_COUNTER) || KYMO_COUNTER_BITS == 64
#define NEEDS_TICKS 0
#else
#define NEEDS_TICKS 1
/* In board_ticks. */
#define WRAP ((BOARD_TICKS_PER_US * 1000000u / (KYMO_COUNTER_HZ)) << KYMO_COUNTER_BITS)
#endif

#endif
