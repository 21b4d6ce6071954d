/* Finding the agent's libraries, and naming them so that the loader can take them. */
#ifndef KYMO_HOST_AGENT_FILES_H
#define KYMO_HOST_AGENT_FILES_H

#include "format/handover.h"
#include "host/base/diagnostics.h"

/* As --events has them, and the libraries' names. */
extern const char *const event_class_names[KYMO_EVENT_CLASSES];

/*
 * The value for LD_PRELOAD: the agent, a library for each bit of `classes`, and then what it has
 * now. NULL with an error. The caller frees it.
 */
char *make_preload_list(unsigned classes, struct diagnostics *diagnostics);

#endif
