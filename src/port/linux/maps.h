/* Reading /proc/self/maps with nothing that a signal handler may not call. */
#ifndef KYMO_PORT_MAPS_H
#define KYMO_PORT_MAPS_H

#include <stdbool.h>
#include <stdint.h>

struct kymo_mapping {
    uintptr_t start;
    uint64_t offset;
    bool is_readable;
    /* Empty if anonymous. */
    const char *path;
};

/* False unless every mapping was visited. It has one buffer, so call it under the port's lock. */
bool kymo_each_mapping(void (*visit)(const struct kymo_mapping *, void *), void *argument);

#endif
