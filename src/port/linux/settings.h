/* From the caller's configuration and the environment to the shape of a region. */
#ifndef KYMO_PORT_SETTINGS_H
#define KYMO_PORT_SETTINGS_H

#include "format/region_view.h"

#include <kymo/kymo.h>

/* Fills `settings`, leaving zero for a default. False, with a message, for a bad value. */
bool kymo_read_settings(const struct kymo_config *config, struct kymo_config *settings);

/* The shape for `rings` rings. With `previous`, no table is smaller than its contents need. */
struct kymo_region_shape kymo_shape_for(const struct kymo_config *settings, uint32_t rings,
                                        const struct kymo_region_view *previous);

#endif
