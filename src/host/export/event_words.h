/* What an event says, in words that are the same in every output. */
#ifndef KYMO_HOST_EVENT_WORDS_H
#define KYMO_HOST_EVENT_WORDS_H

#include "host/profile/session.h"
#include "host/util/text.h"

/* The node that an event wakes; else NULL. */
const char *woken_name(const struct session *session, const struct event *event);

/* "interrupt 7" */
struct short_text interrupt_name(uint64_t vector);

/* An event's data in words, or as a place in the code. The caller frees it. */
char *event_detail(const struct session *session, const struct event *event);

#endif
