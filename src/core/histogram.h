/* The buckets of kymo_bucket_start_ns, which are the same whatever a target's counter. */
#ifndef KYMO_CORE_HISTOGRAM_H
#define KYMO_CORE_HISTOGRAM_H

#include <kymo/figures.h>

#define KYMO_BUCKET_UNIT_NS 16u

static inline uint32_t kymo_bucket_of_units(uint32_t units)
{
    /* Leaves the highest bit and the one after it. */
    uint32_t shift = 30 - (uint32_t)__builtin_clz(units | 2);

    return 2 * shift + (units >> shift);
}

#endif
