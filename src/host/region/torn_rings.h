/* Finds the true part of firmware's rings, in a copy that may have been made while it ran. */
#ifndef KYMO_HOST_REGION_TORN_RINGS_H
#define KYMO_HOST_REGION_TORN_RINGS_H

#include "format/region_view.h"

/* Narrows each ring to the items that its anchors vouch for. Returns true if any ring was torn. */
bool drop_torn_items(const struct kymo_region_view *view);

#endif
