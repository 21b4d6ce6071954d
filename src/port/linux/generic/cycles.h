/* For architectures whose cycle counter kymo does not read. */
#ifndef KYMO_PORT_CYCLES_H
#define KYMO_PORT_CYCLES_H

#include <stdint.h>

static inline uint64_t kymo_cycles(void)
{
    return 0;
}

#endif
