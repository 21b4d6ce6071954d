/* The ways in which a process gets a child. */
#ifndef KYMO_AGENT_FORKS_H
#define KYMO_AGENT_FORKS_H

#include "agent/next.h"

/* The child of a vfork has the thread's memory, but its descriptors and its end are its own. */
extern __attribute__((visibility("hidden"))) PER_THREAD volatile bool kymo_is_vfork_child;

/* Registers the fork handlers. Without them, a child would write to its parent's region. */
bool kymo_follow_forks(void);

#endif
