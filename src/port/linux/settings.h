/* From the caller's configuration and the environment to the sizes of a recorder. */
#ifndef KYMO_PORT_SETTINGS_H
#define KYMO_PORT_SETTINGS_H

#include "core/recorder.h"

#include <kymo/kymo.h>

/* Fills `settings`, leaving zero for a default. False, with a message, for a bad value. */
bool kymo_read_settings(const struct kymo_config *config, struct kymo_config *settings);

/*
 * With no rings, it holds only names and adoptions. With `previous`, no table is smaller than that
 * one's contents need.
 */
struct kymo_capacity kymo_capacity_for(const struct kymo_config *settings, uint32_t rings,
                                       const struct kymo_recorder *previous);

/* Shrinks the rings until the region has at most `size` bytes, as far as they stay of use. */
void kymo_shrink_rings(struct kymo_region_shape *shape, uint64_t size);

#endif
