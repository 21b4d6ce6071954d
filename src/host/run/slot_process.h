/* Which process a slot of a pool belongs to. It knows only its pid in its own namespace. */
#ifndef KYMO_HOST_SLOT_PROCESS_H
#define KYMO_HOST_SLOT_PROCESS_H

#include "host/proc/descendants.h"
#include "host/run/pools.h"

/*
 * For a slot that was just found. `watched` has the processes that have the agent. The pid is 0 if
 * the process was not found, and the pidfd is the caller's to close.
 */
struct arrival find_slot_process(struct pool *pool, uint32_t slot, const pid_list *watched);

#endif
