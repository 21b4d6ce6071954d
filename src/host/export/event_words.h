/* What an event says, in words that are the same in every output. */
#ifndef KYMO_HOST_EVENT_WORDS_H
#define KYMO_HOST_EVENT_WORDS_H

#include "host/base/text.h"
#include "host/export/subject.h"

/* The node that an event wakes; else NULL. */
const char *woken_name(const struct subject *subject, const struct event *event);

/* "interrupt 7" */
struct short_text interrupt_name(uint64_t vector);

/* An event's data in words, or as a place in the code. The caller frees it. */
char *event_detail(const struct subject *subject, const struct event *event);

#endif
