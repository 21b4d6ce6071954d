/* What every firmware port is. An architecture's port_types.h includes this last. */
#ifndef KYMO_PORT_FIRMWARE_TYPES_H
#define KYMO_PORT_FIRMWARE_TYPES_H

#include "port/firmware/config.h"

#define KYMO_PORT_INLINE static inline
#define KYMO_PORT_PAGE sizeof(void *)
#define KYMO_PORT_INLINES "port/firmware/inline.h"

/* Uptime is worked out from the counter, so the two never drift apart. */
#define KYMO_PORT_CLOCK_DRIFTS 0

typedef uintptr_t kymo_port_hold;

struct kymo_port_state {
    char unused;
};

#endif
