/* Finds the few items that the first pass must look at. A second processor takes half of a long
 * search. */
#ifndef KYMO_HOST_DECODE_MARKER_SCAN_H
#define KYMO_HOST_DECODE_MARKER_SCAN_H

#include "host/decode/dialect.h"
#include "host/decode/items.h"

/* False ends the search. */
typedef bool stop_visitor(void *context, uint64_t offset, struct item item);

/*
 * Visits, in order, each whole item from `start` to `end` that has a framing role or may be a
 * stream's prefix. False if the visitor ended it, or on an error.
 */
bool visit_stops(struct item_reader *reader, const struct dialect *dialect, uint64_t start,
                 uint64_t end, stop_visitor *visit, void *context);

#endif
