/* Which dead regions are kept. Under the port's lock; safe in a signal handler. */
#ifndef KYMO_PORT_RETENTION_H
#define KYMO_PORT_RETENTION_H

#include <stdint.h>

/* Removes those past the limits, and more if that makes room for a new file of `size` bytes. */
void kymo_trim_dead_regions(int folder, uint64_t size, const uint8_t *boot_id);

#endif
