/* The sums of a library that only counts. */
#ifndef KYMO_AGENT_COUNTS_H
#define KYMO_AGENT_COUNTS_H

#include "agent/events/interpose.h"
#include "format/usage.h"

/* The library's constructor calls this. Counts from before the call are kept. */
void share_counts(enum kymo_event_class event_class);

/* Safe in any thread or signal handler. */
void add_count(unsigned which, uint64_t amount);

#endif
