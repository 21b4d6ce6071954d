/* A firmware port for the build machine, so that sanitizers see the firmware's side of the core. */
#ifndef KYMO_PORT_TYPES_H
#define KYMO_PORT_TYPES_H

#include <stdint.h>

#define KYMO_ARCHITECTURE "hosted"
#define KYMO_HAS_ATOMICS 0
#define KYMO_CODE_FLAGS 0u

/* A core is a thread here, and has no interrupts. */

static inline uintptr_t kymo_mask_interrupts(void)
{
    return 0;
}

static inline void kymo_restore_interrupts(uintptr_t before)
{
    (void)before;
}

#include "port/firmware/types.h"

#endif
