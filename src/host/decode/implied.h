/* What a span's later events reveal about its start, whose own account was lost. */
#ifndef KYMO_HOST_IMPLIED_H
#define KYMO_HOST_IMPLIED_H

#include "host/decode/recording.h"

#define IMPLIED_EVENTS_MAX 16u

/* Fills in the role and data of the events that the span at `start` implies, and counts them. */
size_t find_implied_events(const struct recording *recording, const struct item_cursor *start,
                           struct event *events);

#endif
