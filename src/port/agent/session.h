/* What the agent's port shares among its own files. */
#ifndef KYMO_PORT_AGENT_SESSION_H
#define KYMO_PORT_AGENT_SESSION_H

#include "pool.h"

/* This process's slot. It is valid only while there is a running recorder. */
extern __attribute__((visibility("hidden"))) struct kymo_pool_slot *kymo_own_slot;

/* The lowest address that the first thread's stack can grow to, or 0. */
extern __attribute__((visibility("hidden"))) uintptr_t kymo_first_stack_limit;

/* Gives the memory for a private copy of the catalog, which kymo_unlock_names keeps up to date. */
void kymo_keep_names_in(uint8_t *copy);

/* In a forked child: frees the lock, and puts the names in the registry's new region. */
void kymo_inherit_names(void);
void kymo_restore_names(void);

/* Notes the executable and its libraries. For the constructor. */
void kymo_note_first_modules(void);

#endif
