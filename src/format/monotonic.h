/* The clock that uptime is on Linux. It needs libc, so the core does not include this. */
#ifndef KYMO_FORMAT_MONOTONIC_H
#define KYMO_FORMAT_MONOTONIC_H

#include <stdint.h>
#include <time.h>

static inline uint64_t monotonic_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

#endif
