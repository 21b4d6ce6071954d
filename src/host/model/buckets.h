/* The histogram bucket of a length, for the host's hot loop. */
#ifndef KYMO_HOST_MODEL_BUCKETS_H
#define KYMO_HOST_MODEL_BUCKETS_H

#include <kymo/figures.h>

#include <string.h>

/*
 * The exponent and top mantissa bit of a double give the bucket. Baseline x86-64 has no quick way
 * to count leading zeros.
 */
static inline uint32_t bucket_of_ns(uint64_t ns)
{
    const uint64_t last = kymo_bucket_start_ns(KYMO_HISTOGRAM_BUCKETS - 1);
    double length = (double)(int64_t)(ns < last ? ns : last);
    uint64_t bits;

    memcpy(&bits, &length, sizeof bits);
    return ns < kymo_bucket_start_ns(2) ? (uint32_t)ns / 16
                                        : (uint32_t)(bits >> 51) - 2 * (1023 + 4);
}

#endif
