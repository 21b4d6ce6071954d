/* The catalog: names and modules, as notes that are appended and never change. */
#ifndef KYMO_CORE_CATALOG_H
#define KYMO_CORE_CATALOG_H

#include "core/recorder.h"
#include "format/note.h"

#include <kymo/account.h>

/* Handles are numbers, so they outlast any region: the set shifted left by 16, and index + 1. */
static inline void *kymo_handle(uint32_t set, uint32_t index)
{
    return (void *)(uintptr_t)(set << 16 | (index + 1));
}

/* UINT32_MAX for NULL. */
static inline uint32_t kymo_handle_index(const void *handle)
{
    return ((uint32_t)(uintptr_t)handle & 0xffffu) - 1;
}

static inline uint32_t kymo_handle_set(const void *handle)
{
    return (uint32_t)(uintptr_t)handle >> 16;
}

/* The set whose nodes the executors of this set run. */
KYMO_FOLDED uint32_t kymo_set_of_nodes(uint32_t set)
{
    return !KYMO_ON_FIRMWARE && kymo_may_block(set) ? 0 : set;
}

/* The set whose "tasks" are the ids of executors. */
#define KYMO_SET_OF_EXECUTOR_IDS 0xfffeu

/* Names an event, an object or an interrupt, unless it has that name. Errors as kymo_name_event. */
int kymo_name_number(enum kymo_note_kind kind, uint32_t number, const char *name);

/* The rest is called under the port's lock. */

/* Adds the built-in nodes. False if they do not fit. */
bool kymo_catalog_init(struct kymo_recorder *recorder);
void kymo_catalog_inherit(struct kymo_recorder *recorder, const struct kymo_recorder *previous);

/* Where to write a note of up to `size` bytes, or NULL if the catalog is full. */
uint8_t *kymo_catalog_reserve(struct kymo_recorder *recorder, size_t size);

/* Publishes the reserved note, which ends at `end`. */
void kymo_catalog_commit(struct kymo_recorder *recorder, const uint8_t *end);

/* Appends a note of a name. Returns the name's offset in the catalog, or 0 if it is full. */
uint32_t kymo_catalog_add_name(struct kymo_recorder *recorder, enum kymo_note_kind kind,
                               uint32_t number, uint32_t set, const char *name);

/* Whether a name in the catalog equals `name`, in the first KYMO_NAME_MAX bytes. */
bool kymo_is_same_name(const uint8_t *kept, const char *name);

#endif
