/* What the agent exports for the libraries of kymo run --events, and for no one else. */
#ifndef KYMO_AGENT_SUPPORT_H
#define KYMO_AGENT_SUPPORT_H

#include "format/handover.h"

#include <kymo/record.h>

/* kymo_record_n, in the agent's own recorder. Safe anywhere, also before the agent has started. */
KYMO_API void kymo_agent_record(const struct kymo_item *items, size_t count);

/*
 * Zeroed memory that the command reads once the process has ended. In a forked child it is zeros
 * again, at the same address. Call it once for each class, from a constructor. NULL if no command
 * is listening, or without memory.
 */
KYMO_API void *kymo_agent_share(enum kymo_event_class event_class, size_t size);

#endif
