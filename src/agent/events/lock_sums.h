/* Adds finished waits to the tables of the locks' block. */
#ifndef KYMO_AGENT_LOCK_SUMS_H
#define KYMO_AGENT_LOCK_SUMS_H

#include "format/usage.h"

/* Safe in any thread. It takes no lock. */
void add_wait(struct kymo_lock_block *block, const struct kymo_wait *wait, uint64_t ns);

#endif
