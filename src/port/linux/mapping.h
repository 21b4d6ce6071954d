/*
 * A recorder's memory: itself, its tables, and then on pages of its own the region. Nothing is ever
 * unmapped, since a hook may be using it; another region takes the old one's place in one step.
 * Call these under the port's lock. They are safe in a signal handler.
 */
#ifndef KYMO_PORT_MAPPING_H
#define KYMO_PORT_MAPPING_H

#include "core/recorder.h"

/* With its region in private memory. NULL without memory. */
struct kymo_recorder *kymo_map_recorder(const struct kymo_capacity *capacity);

/* Puts an empty region with the same names in private memory. False without memory. */
bool kymo_renew_region(const struct kymo_recorder *recorder);

/* Moves a region that is started, and still empty, to a file. If it cannot, it warns. */
void kymo_publish_region(const struct kymo_recorder *recorder);

#endif
