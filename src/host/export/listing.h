/* kymo print: chooses events by time, task and name, and puts each on a line. */
#ifndef KYMO_HOST_EXPORT_LISTING_H
#define KYMO_HOST_EXPORT_LISTING_H

#include "host/profile/session.h"
#include <stdio.h>

typedef LIST(const char *) pattern_list;

struct event_choice {
    /* Shell patterns. An empty list chooses all. */
    pattern_list tasks;
    pattern_list events;
};

struct event_filter {
    const struct session *session;
    const struct event_choice *choice;
    /* By the position of the process, since each names its own events. */
    bool (*chosen_events)[KYMO_EVENT_COUNT];
};

/* False, with an error, if a pattern fits no event's name. Free the filter either way. */
bool event_filter_init(struct event_filter *filter, const struct session *session,
                       const struct event_choice *choice);
void event_filter_free(struct event_filter *filter);

/* The event must not be an implied one. */
bool event_filter_passes(const struct event_filter *filter, const struct session *process,
                         const struct event *event, const struct attribution *attribution);

bool write_listing(const struct event_filter *filter, bool as_json, FILE *out);

#endif
