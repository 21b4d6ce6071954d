/*
 * What all firmware ports share. An architecture's port_types.h includes this last.
 *
 * - kymo_mask_interrupts(): Masks this core's interrupts, and returns a uintptr_t that says how
 *   they were.
 * - kymo_restore_interrupts(before): Restores that state. Both must be compiler barriers, and pairs
 *   must nest.
 * - KYMO_ARCHITECTURE: A name of up to 15 bytes, for reports.
 * - KYMO_HAS_ATOMICS: 1 if the compiler's 32-bit atomics work between cores.
 * - KYMO_CODE_FLAGS: The bits of a code address that are no part of it, such as the Thumb bit.
 *
 * The lock between cores is common code, and needs only loads, stores and fences. A port may mask
 * only some priorities, as with BASEPRI; the handlers above those then count as NMIs.
 * tests/hosted_firmware/ is a third port, for the build machine.
 */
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
