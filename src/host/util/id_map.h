/* A hash table from 64-bit ids to list positions. It starts as zeros. It is on the hot path. */
#ifndef KYMO_HOST_UTIL_ID_MAP_H
#define KYMO_HOST_UTIL_ID_MAP_H

#include <stddef.h>
#include <stdint.h>

#define NO_INDEX UINT32_MAX

struct id_slot {
    uint64_t id;
    /* The index plus one; zero in a free slot. */
    uint32_t value;
};

struct id_map {
    struct id_slot *slots;
    size_t mask;
    size_t count;
};

static inline size_t id_map_home(const struct id_map *map, uint64_t id)
{
    return (size_t)((id ^ id >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> 32) & map->mask;
}

/* The id's slot, or the free one where it would go. */
static inline struct id_slot *id_map_slot(const struct id_map *map, uint64_t id)
{
    size_t at = id_map_home(map, id);

    while (map->slots[at].id != id && map->slots[at].value != 0)
        at = (at + 1) & map->mask;
    return &map->slots[at];
}

/* NO_INDEX if the id is not there. */
static inline uint32_t id_map_get(const struct id_map *map, uint64_t id)
{
    return map->slots != NULL ? id_map_slot(map, id)->value - 1 : NO_INDEX;
}

/* These hash other data into an id. Pass 0 as `hash`, or an earlier result to extend it. */
uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size);
uint64_t hash_text(uint64_t hash, const char *text);

void id_map_put(struct id_map *map, uint64_t id, size_t index);
void id_map_remove(struct id_map *map, uint64_t id);
void id_map_free(struct id_map *map);

#endif
