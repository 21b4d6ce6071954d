/* Finding the agent's libraries, and naming them so that the loader can take them. */
#ifndef KYMO_HOST_AGENT_FILES_H
#define KYMO_HOST_AGENT_FILES_H

#include "format/handover.h"
#include "host/util/diagnostics.h"

/* As --events has them, and the libraries' names. */
extern const char *const event_class_names[KYMO_EVENT_CLASSES];

/* The caller frees both. */
struct agent_files {
    /* For LD_PRELOAD: the agent, a library for each class, and then what it has now. */
    char *preloads;
    /* The program that witnesses signals. */
    char *witness;
};

/* `classes` has a bit for each. The list is NULL with an error. */
struct agent_files find_agent_files(unsigned classes, struct diagnostics *diagnostics);

#endif
