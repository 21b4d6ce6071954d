/* Every chosen event on a line of its own. */
#ifndef KYMO_HOST_LISTING_H
#define KYMO_HOST_LISTING_H

#include "host/export/event_filter.h"

#include <stdio.h>

bool write_listing(const struct event_filter *filter, bool as_json, FILE *out);

#endif
