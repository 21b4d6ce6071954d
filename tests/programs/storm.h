/* What storm writes and storm_check expects. */
#ifndef KYMO_TESTS_STORM_H
#define KYMO_TESTS_STORM_H

#include <stdint.h>

#define STORM_THREADS 8u

/* Each thread is two sources of numbered events: its own code, and its signal handler. */
#define STORM_SOURCES (2 * STORM_THREADS)

/* The two halves and the event's number depend on each other, so a torn item shows. */
static inline uint64_t storm_data(unsigned source, uint32_t number)
{
    return (uint64_t)((number + source) * 0x9e3779b1u) << 32 | number;
}

#endif
