/*
 * All that the agent of kymo run uses besides the public API. It sees no structure of the core. It
 * links a hidden copy of the recorder, so none of this is exported, or promised to anyone.
 */
#ifndef KYMO_PORT_AGENT_H
#define KYMO_PORT_AGENT_H

/* Starting with a region that is handed to the command, and noting modules before an exit. */
#include "handover.h"
#include "modules.h"
#include "session.h"

/* Telling a vfork child from its parent, and a lock that is safe in a signal handler. */
#include "lock.h"
#include "process.h"

/* Runs that are in doubt until a thread proves to be in a loop. */
#include "turns.h"

bool kymo_is_recording(void);

/* In a forked child: makes its region now, and not at its first hook. */
void kymo_make_childs_region(void);

/* Before a thread's turns, while recording. The next two tell of a thread that has joined. */
void kymo_join_recording(void);
bool kymo_is_main_thread(void);
const char *kymo_thread_name(void);

/* For the report to warn of a loop that could not be followed. */
void kymo_count_missing_executor(void);

#endif
