/*
 * What is known when compiling. On firmware the region's shape, its place and the counter's
 * frequency are constants, and there is no fork, fiber or thread but the cores. Code says so in
 * plain conditions, and the compiler drops the other side.
 *
 * src/format/target.h makes the region's shape, its address and the counter's frequency constants,
 * so the compiler drops the layout code, 64-bit division, fibers and forks from the same sources.
 * Three files take the place of others:
 *
 * - ring.c: masked_ring.c. With interrupts masked nothing is tried twice. Each slow write opens a
 *   window of time and items, in which an event needs two 32-bit comparisons. kymo_tick closes it
 *   before the counter comes round.
 * - account.c: masked_account.c. Fast paths for a begin and an end, with masked_idle.c for idle
 *   time, passes, wake-ups and preemption, and masked_interrupts.c for a lone interrupt. All else
 *   goes through slow_path.c with interrupts on.
 * - region_stream.c, for a dump: static_stream.c. A dump need not resume, so it has no buffer. It
 *   shares the code for the header, the names and the totals.
 *
 * A 64-bit store takes two steps there. So a head's low half is stored first, a wake-up counts by
 * its low half, which is stored last, and what a handler reads of the code under it is stored
 * masked.
 */
#ifndef KYMO_FORMAT_TARGET_H
#define KYMO_FORMAT_TARGET_H

/* The command is built without a port. */
#if __has_include("port_types.h")
#include "port_types.h"
#endif

#ifndef KYMO_ON_FIRMWARE
#define KYMO_ON_FIRMWARE 0
#define KYMO_ONE_CORE 0
#define KYMO_LEAN 0
#define KYMO_KEEPS_HOLDUPS 1
#endif

/* Of a shape or a stream's writer. */
#define kymo_word_size(of) (KYMO_ON_FIRMWARE ? (uint32_t)sizeof(uintptr_t) : (of)->word_size)

/* Ticks in units of which a second has up to 2^32, rounded down. */
#if KYMO_ON_FIRMWARE
#define kymo_ticks_to(per_second, ticks, frequency)                                                \
    ((void)(frequency), kymo_ticks_in(per_second, ticks))
#else
#define kymo_ticks_to(per_second, ticks, frequency)                                                \
    ((ticks) / (frequency) * (per_second) + (ticks) % (frequency) * (per_second) / (frequency))
#endif

/* For a function that comes to little or nothing once the constants are known. */
#define KYMO_FOLDED static inline __attribute__((always_inline))

#endif
