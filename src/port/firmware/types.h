/* What all firmware ports share. An architecture's port_types.h includes this last. */
#ifndef KYMO_PORT_FIRMWARE_TYPES_H
#define KYMO_PORT_FIRMWARE_TYPES_H

#include "port/firmware/config.h"
#include "port/firmware/region.h"

#define KYMO_ON_FIRMWARE 1
#define KYMO_ONE_CORE (KYMO_CORES == 1)

#define KYMO_KEEPS_HOLDUPS (KYMO_MAX_HOLDUPS != 0)

/* This is also the name of the process in reports. */
#define KYMO_PLATFORM "firmware"

#define KYMO_PORT_INLINE static inline
#define KYMO_PORT_PAGE sizeof(void *)
#define KYMO_PORT_INLINES "port/firmware/inline.h"

typedef uintptr_t kymo_port_hold;

struct kymo_port_state {
    char unused;
};

/* Multiplies ticks by `whole` + `fraction` / 2^64. */
uint64_t kymo_scale_ticks(uint64_t ticks, uint32_t whole, uint64_t fraction);

/* Converts ticks to units of 1 / `per_second` s, rounded down. The compiler does the divisions. */
static inline __attribute__((always_inline)) uint64_t kymo_ticks_in(uint64_t per_second,
                                                                    uint64_t ticks)
{
    const uint32_t hz = KYMO_COUNTER_HZ;
    uint64_t rest = per_second % hz << 32;

    return kymo_scale_ticks(ticks, (uint32_t)(per_second / hz),
                            (rest / hz << 32) + (rest % hz << 32) / hz + 1);
}

/* Returns seconds in 32.32 fixed point. It is never zero, which means "not started". */
uint64_t kymo_port_uptime(uint64_t counter);
uint64_t kymo_read_counter(void);

#endif
