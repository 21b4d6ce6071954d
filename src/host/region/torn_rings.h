/*
 * Finds the true part of firmware's rings, in a copy that may have been made while it ran.
 *
 * - An event has only 22 bits of time. One of another lap passes if its time happens to fit between
 *   its neighbours', or, outside the first and last anchors, if it makes no unusual jump. An
 *   unusual silence in a halted target can, rarely, be taken for a tear.
 * - Totals are not checked, nor are the rings of an image that is cut short.
 */
#ifndef KYMO_HOST_REGION_TORN_RINGS_H
#define KYMO_HOST_REGION_TORN_RINGS_H

#include "format/region_view.h"

/* Narrows each ring to the items that its anchors vouch for. Returns true if any ring was torn. */
bool drop_torn_items(const struct kymo_region_view *view);

#endif
