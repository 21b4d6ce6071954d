#include "host/symbols/v8/heap.h"

#include <stdlib.h>
#include <string.h>

#define TYPE_IN_MAP 12u
#define FIRST_TYPE_OF_NO_STRING 128u
/* Constructors have types of their own, which follow that of plain functions. */
#define FUNCTION_TYPES 17u

#define EARLY_FIELDS 6u
#define BYTES_MAX (8u << 20)

struct v8 *v8_open(const struct v8_symbols *symbols, uint64_t bias)
{
    struct v8 *v8 = allocate(1, sizeof *v8);

    v8->symbols = *symbols;
    v8->symbols.isolate_group += symbols->isolate_group != 0 ? bias : 0;
    return v8;
}

void v8_close(struct v8 *v8)
{
    for (size_t i = 0; v8 != NULL && i < SCRIPTS_KEPT; i++)
        free(v8->scripts[i].ends.items);
    if (v8 != NULL)
        id_map_free(&v8->type_by_map);
    free(v8);
}

/* The map of every map is the same one, which is its own map. */
static uint32_t type_in_map(struct v8 *v8, uint64_t map)
{
    uint32_t type = id_map_get(&v8->type_by_map, map);

    if (type == NO_INDEX) {
        uint64_t map_of_maps = v8_field(v8, map, 0);

        type = is_object(map_of_maps) &&
                       v8_field(v8, v8_field(v8, map_of_maps, 0), 0) == v8_field(v8, map_of_maps, 0)
                   ? (uint16_t)v8_field(v8, map, TYPE_IN_MAP)
                   : UINT16_MAX;
        id_map_put(&v8->type_by_map, map, type);
    }
    return type;
}

enum v8_kind v8_kind_of(struct v8 *v8, uint64_t object)
{
    const uint32_t *types = v8->symbols.types;
    uint64_t map = v8_field(v8, object, 0);

    /* An object that the collector has moved has its new address here, and is otherwise intact. */
    if (map != 0 && !is_object(map))
        map = v8_field(v8, map + 1, 0);

    uint32_t type = is_object(map) ? type_in_map(v8, map) : UINT16_MAX;
    enum v8_kind kind = V8_FUNCTION;

    if (type < FIRST_TYPE_OF_NO_STRING)
        return V8_STRING;
    if (type - types[V8_FUNCTION] < FUNCTION_TYPES)
        return V8_FUNCTION;
    if (type >= types[V8_CONTEXT] && type <= v8->symbols.last_context)
        return V8_CONTEXT;
    while (kind < V8_STRING && types[kind] != type)
        kind++;
    return kind == V8_STRING                                        ? V8_OTHER
           : kind == V8_TRUSTED_BYTES                               ? V8_BYTES
           : kind == V8_PROTECTED_ARRAY || kind == V8_TRUSTED_ARRAY ? V8_ARRAY
                                                                    : kind;
}

uint64_t v8_field_of_kind(struct v8 *v8, uint64_t object, enum v8_kind kind)
{
    for (uint64_t i = 1; i <= EARLY_FIELDS; i++) {
        uint64_t field = v8_field(v8, object, 8 * i);

        if (v8_kind_of(v8, field) == kind)
            return field;
    }
    return 0;
}

uint64_t v8_item(struct v8 *v8, uint64_t array, uint32_t index)
{
    return index < (uint32_t)integer_of(v8_field(v8, array, 8))
               ? v8_field(v8, array, ARRAY_HEADER + 8 * (uint64_t)index)
               : 0;
}

uint8_t *v8_bytes(struct v8 *v8, uint64_t array, size_t *size)
{
    *size = (uint32_t)integer_of(v8_field(v8, array, 8));
    return v8_kind_of(v8, array) == V8_BYTES
               ? remote_copy(v8->memory, address_of(array) + ARRAY_HEADER, *size, BYTES_MAX)
               : NULL;
}

uint64_t take_varint(const uint8_t *table, size_t size, size_t *at)
{
    uint64_t value = 0;

    for (unsigned shift = 0; *at < size; shift += 7) {
        value |= (uint64_t)(table[*at] & 127) << shift % 64;
        if ((table[(*at)++] & 128) == 0)
            break;
    }
    return value;
}
