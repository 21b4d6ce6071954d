/* The user's kymo_config.h, with its defaults and its limits. */
#ifndef KYMO_PORT_FIRMWARE_CONFIG_H
#define KYMO_PORT_FIRMWARE_CONFIG_H

#include <kymo/kymo.h>

#include <stdint.h>

#include "kymo_config.h"

#if defined(KYMO_DWT_HZ) || defined(KYMO_SYSTICK_HZ)
#include "port/cortex-m/counters.h"
#endif

#ifndef KYMO_COUNTER
#error "kymo_config.h must define KYMO_COUNTER(), KYMO_DWT_HZ or KYMO_SYSTICK_HZ"
#endif
#if !defined(KYMO_COUNTER_BITS) || KYMO_COUNTER_BITS < 16 || KYMO_COUNTER_BITS > 64
#error "KYMO_COUNTER_BITS must be 16 to 64"
#endif
#ifndef KYMO_COUNTER_HZ
#error "kymo_config.h must define KYMO_COUNTER_HZ"
#endif
/* Not for the preprocessor, since vendors' headers give frequencies with casts. */
_Static_assert((KYMO_COUNTER_HZ) >= 1000 && (uint64_t)(KYMO_COUNTER_HZ) >> 32 == 0,
               "KYMO_COUNTER_HZ must be a constant from 1,000 to 2^32 - 1");

#ifndef KYMO_CORES
#define KYMO_CORES 1
#endif
#if KYMO_CORES < 1 || KYMO_CORES > 32
#error "KYMO_CORES must be 1 to 32"
#endif
#if KYMO_CORES == 1
#undef KYMO_CORE_ID
#define KYMO_CORE_ID() 0
#elif !defined(KYMO_CORE_ID)
#error "with several KYMO_CORES, kymo_config.h must define KYMO_CORE_ID()"
#endif

#ifndef KYMO_LEAN
#define KYMO_LEAN 0
#endif
#if KYMO_LEAN != 0 && (KYMO_LEAN != 1 || !KYMO_WITH_ACCOUNTING || !KYMO_WITH_EVENTS)
#error "KYMO_LEAN must be 0, or 1 in a build with events and accounting"
#endif

/* The headers have declared the hooks, which lean.c defines. The rest of kymo has no accounting. */
#if KYMO_LEAN
#undef KYMO_WITH_ACCOUNTING
#undef KYMO_WITH_NESTING
#undef KYMO_WITH_HOOK_SYMBOLS
#undef KYMO_WITH_SELF
#define KYMO_WITH_ACCOUNTING 0
#define KYMO_WITH_NESTING 0
#define KYMO_WITH_HOOK_SYMBOLS 0
#define KYMO_WITH_SELF 0
#endif

#ifndef KYMO_TASK_TOTALS
#define KYMO_TASK_TOTALS 0
#endif
#if KYMO_TASK_TOTALS != 0 && KYMO_TASK_TOTALS != 1
#error "KYMO_TASK_TOTALS must be 0 or 1"
#endif

#ifndef KYMO_MAX_LOCKS
#define KYMO_MAX_LOCKS 8
#endif
#if KYMO_MAX_LOCKS < 1 || KYMO_MAX_LOCKS > 256
#error "KYMO_MAX_LOCKS must be 1 to 256"
#endif

#ifndef KYMO_MAX_INTERRUPTS
#define KYMO_MAX_INTERRUPTS 8
#endif
#if KYMO_MAX_INTERRUPTS < 1 || KYMO_MAX_INTERRUPTS > 256
#error "KYMO_MAX_INTERRUPTS must be 1 to 256"
#endif

#ifndef KYMO_RING_ITEMS
#define KYMO_RING_ITEMS 512
#endif
#if KYMO_RING_ITEMS < 64 || KYMO_RING_ITEMS > 0x100000 || (KYMO_RING_ITEMS & (KYMO_RING_ITEMS - 1))
#error "KYMO_RING_ITEMS must be a power of two from 64 to 2^20"
#endif

#ifndef KYMO_MAX_EXECUTORS
#define KYMO_MAX_EXECUTORS (2 * KYMO_CORES)
#endif
#if KYMO_MAX_EXECUTORS < 1 || KYMO_MAX_EXECUTORS > (KYMO_LEAN ? 64 : 256)
#error "KYMO_MAX_EXECUTORS must be 1 to 256, or to 64 with KYMO_LEAN"
#endif

#ifndef KYMO_MAX_NODES
#define KYMO_MAX_NODES 13
#endif
#if KYMO_MAX_NODES < 1 || KYMO_MAX_NODES > 4096
#error "KYMO_MAX_NODES must be 1 to 4,096"
#endif

#ifndef KYMO_MAX_TASKS
#define KYMO_MAX_TASKS 16
#endif
#if KYMO_MAX_TASKS < 1 || KYMO_MAX_TASKS > (KYMO_LEAN ? 4096 : 16384)
#error "KYMO_MAX_TASKS must be 1 to 16,384, or to 4,096 with KYMO_LEAN"
#endif

/* Enough for each node on one executor of each core, and "(unnamed)" on every executor. */
#ifndef KYMO_MAX_CELLS
#define KYMO_MAX_CELLS (KYMO_MAX_NODES * KYMO_CORES + KYMO_MAX_EXECUTORS)
#endif
#if KYMO_MAX_CELLS < 1 || KYMO_MAX_CELLS > 32768
#error "KYMO_MAX_CELLS must be 1 to 32,768"
#endif

#ifndef KYMO_MAX_HOLDUPS
#define KYMO_MAX_HOLDUPS 4
#endif
#if KYMO_MAX_HOLDUPS < 0 || KYMO_MAX_HOLDUPS > 256
#error "KYMO_MAX_HOLDUPS must be 0 to 256"
#endif

#ifndef KYMO_NAME_BYTES
#define KYMO_NAME_BYTES (320 + 24 * (KYMO_MAX_NODES + KYMO_MAX_EXECUTORS))
#endif
#if KYMO_NAME_BYTES < 64 || KYMO_NAME_BYTES > 0x100000
#error "KYMO_NAME_BYTES must be 64 to 2^20"
#endif

#ifndef KYMO_HISTOGRAMS
#define KYMO_HISTOGRAMS 0
#endif
#if KYMO_HISTOGRAMS != 0 && KYMO_HISTOGRAMS != 1
#error "KYMO_HISTOGRAMS must be 0 or 1"
#endif

#endif
