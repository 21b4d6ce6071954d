/* A port for tests: nothing happens, not even time, unless the test says so. */
#ifndef KYMO_PORT_TYPES_H
#define KYMO_PORT_TYPES_H

#include <stdint.h>

#define KYMO_PORT_INLINE
#define KYMO_PORT_PAGE 8

typedef int kymo_port_hold;

struct kymo_port_state {
    char unused;
};

#endif
