#include "host/util/id_map.h"

#include "host/util/memory.h"

#include <stdlib.h>
#include <string.h>

/* Roomy, so that the few threads of most recordings seldom collide. */
#define FIRST_SLOTS 1024u

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash + ((const uint8_t *)bytes)[i] + 1) * UINT64_C(0x9e3779b97f4a7c15) ^ hash >> 29;
    return hash;
}

uint64_t hash_text(uint64_t hash, const char *text)
{
    return hash_bytes(hash, text, strlen(text));
}

static void grow(struct id_map *map)
{
    struct id_map old = *map;
    size_t slots = old.slots != NULL ? 2 * (old.mask + 1) : FIRST_SLOTS;

    map->slots = allocate(slots, sizeof *map->slots);
    map->mask = slots - 1;
    for (size_t i = 0; old.slots != NULL && i <= old.mask; i++) {
        if (old.slots[i].value != 0)
            *id_map_slot(map, old.slots[i].id) = old.slots[i];
    }
    free(old.slots);
}

void id_map_put(struct id_map *map, uint64_t id, size_t index)
{
    if (map->slots == NULL || 2 * map->count > map->mask)
        grow(map);

    struct id_slot *slot = id_map_slot(map, id);

    map->count += slot->value == 0;
    *slot = (struct id_slot){id, (uint32_t)index + 1};
}

void id_map_remove(struct id_map *map, uint64_t id)
{
    if (id_map_get(map, id) == NO_INDEX)
        return;

    size_t hole = (size_t)(id_map_slot(map, id) - map->slots);

    /* Pull back each later entry that a search would no longer reach past the hole. */
    for (size_t at = (hole + 1) & map->mask; map->slots[at].value != 0; at = (at + 1) & map->mask) {
        size_t home = id_map_home(map, map->slots[at].id);

        if (((at - home) & map->mask) >= ((at - hole) & map->mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole] = (struct id_slot){0};
    map->count--;
}

void id_map_free(struct id_map *map)
{
    free(map->slots);
    *map = (struct id_map){0};
}
