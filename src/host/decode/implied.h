/* What a span's later events reveal about its start, whose own account was lost. */
#ifndef KYMO_HOST_IMPLIED_H
#define KYMO_HOST_IMPLIED_H

#include "host/decode/recording.h"

#define IMPLIED_EVENTS_MAX 16u

struct implied_event {
    enum role role;
    uint64_t data;
};

/* Gives the events that the span at `start` implies, and returns how many. */
size_t find_implied_events(const struct recording *recording, const struct item_cursor *start,
                           struct implied_event *events);

#endif
