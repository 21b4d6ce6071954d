/* This process's side of its pool: see format/pool.h. */
#ifndef KYMO_PORT_AGENT_POOL_H
#define KYMO_PORT_AGENT_POOL_H

#include "format/pool.h"

#include <stdbool.h>

/* NULL until a pool is mapped. */
extern __attribute__((visibility("hidden"))) struct kymo_pool *kymo_pool;

/*
 * Maps a pool that is shared with the command. Without `may_call`, it makes only the system calls
 * that the loader has made. False if it can get no pool.
 */
bool kymo_map_pool(uint64_t slot_size, bool may_call);

/* Takes a vacant slot, and gives its memory, which is zeros. NULL if all are taken. */
struct kymo_pool_slot *kymo_claim_slot(uint8_t **memory);

/* Unmaps the slots that exceed their share of so much address space, except this process's own. */
void kymo_shrink_pool(uint64_t bytes);

/* Unmaps them all, for good. */
void kymo_unmap_slots(void);

#endif
