/*
 * What every kymo header shares. Include <kymo/kymo.h> instead.
 *
 * Each function's comment, or the first comment of its header, says where it is safe to call. "Safe
 * anywhere" means in any thread, signal handler or interrupt.
 */
#ifndef KYMO_API_H
#define KYMO_API_H

#include <kymo/options.h>

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define KYMO_API extern "C" __attribute__((visibility("default")))
#else
#define KYMO_API extern __attribute__((visibility("default")))
#endif

/* Keeps -finstrument-functions from recording kymo's own inline code. */
#define KYMO_INLINE static inline __attribute__((always_inline, no_instrument_function, unused))

#endif
