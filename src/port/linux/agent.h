/*
 * All that the agent of kymo run uses besides the public API. It links a hidden copy of the
 * recorder, so none of this is exported.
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

#endif
