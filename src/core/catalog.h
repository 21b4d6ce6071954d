/* The catalog: names and modules, as notes that are appended and never change. */
#ifndef KYMO_CORE_CATALOG_H
#define KYMO_CORE_CATALOG_H

#include "core/recorder.h"
#include "format/note.h"

#include <kymo/account.h>

/* Handles are numbers, so they outlast any region. */
static inline uint32_t kymo_handle_index(const void *handle)
{
    return (uint32_t)(uintptr_t)handle - 1;
}

/* The name of a node that exists. */
static inline const uint8_t *kymo_node_name(const struct kymo_recorder *recorder, uint32_t node,
                                            size_t *size)
{
    *size = recorder->view.nodes[node].name_size;
    return recorder->view.catalog + recorder->view.nodes[node].name_offset;
}

/* The rest is called under the port's lock. */

/* Adds the built-in nodes. False if they do not fit. */
bool kymo_catalog_init(struct kymo_recorder *recorder);
void kymo_catalog_inherit(struct kymo_recorder *recorder, const struct kymo_recorder *previous);

/* Where to write a note of up to `size` bytes, or NULL if the catalog is full. */
uint8_t *kymo_catalog_reserve(struct kymo_recorder *recorder, size_t size);

/* Publishes the reserved note, which ends at `end`. */
void kymo_catalog_commit(struct kymo_recorder *recorder, const uint8_t *end);

#endif
