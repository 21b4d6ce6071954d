/*
 * What the agent exports for the libraries of kymo run --events. The two that are for constructors
 * start the agent if need be. The others make no system call.
 */
#ifndef KYMO_AGENT_SUPPORT_H
#define KYMO_AGENT_SUPPORT_H

#include "format/handover.h"

#include <kymo/record.h>

#include <stdbool.h>

/* kymo_record_n, in the agent's own recorder. Safe anywhere, also before the agent has started. */
KYMO_API void kymo_agent_record(const struct kymo_item *items, size_t count);

/* Whether a constructor may make other system calls than the loader's. Later code may make none. */
KYMO_API bool kymo_agent_may_call_kernel(void);

/* A library's constructor calls this to enable its block of sums. */
KYMO_API void kymo_agent_share(enum kymo_event_class event_class);

/*
 * Returns the class's block, or NULL. It starts as zeros, and the command reads it. A forked child
 * has its own.
 */
KYMO_API void *kymo_agent_sums(enum kymo_event_class event_class);

/*
 * For a wait on a condition and for pthread_create, which the agent passes on: the address that the
 * program's own call returns to. It is `site` if the call did not come through the agent.
 */
KYMO_API void *kymo_agent_program_site(void *site);

KYMO_API uint32_t kymo_agent_thread_id(void);
KYMO_API const char *kymo_agent_thread_name(void);

#endif
