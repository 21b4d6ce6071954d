/* Turns a place in bytecode or in machine code into places in the source, by V8's tables. */
#include "host/symbols/v8/heap.h"

#include <stdlib.h>

#define INLINING_BYTES 16u
#define NO_POSITION 0u

/* The first two bytecodes make the operands of the next one wider. */
#define WIDTH_PREFIXES 2u

/* A source position has an offset in the script plus one, and the number of an inlined call plus
 * one. */
static int64_t offset_in_script(uint64_t position)
{
    return position & 1 ? -1 : (int64_t)(position >> 1 & 0x3fffffff) - 1;
}

static uint32_t inlining_of(uint64_t position)
{
    return position >> 31 & 0xffff;
}

static uint64_t take_signed(const uint8_t *table, size_t size, size_t *at)
{
    uint64_t value = take_varint(table, size, at);

    return value >> 1 ^ -(value & 1);
}

/* The position of the last entry at or before the offset, or else of the first. */
static uint64_t position_at(struct v8 *v8, uint64_t array, int64_t offset)
{
    size_t size = 0;
    uint8_t *table = v8_bytes(v8, array, &size);
    uint64_t position = NO_POSITION;
    /* A function's entry has this offset, and each step is from the one before. */
    int64_t address = -1;

    for (size_t at = 0; table != NULL && at < size;) {
        uint64_t step = take_signed(table, size, &at);

        /* The sign says whether the entry is a statement. */
        address += (uint32_t)((int64_t)step >= 0 ? step : ~step);
        if (address > offset && position != NO_POSITION)
            break;
        position += take_signed(table, size, &at);
    }
    free(table);
    return position;
}

int64_t v8_offset_in_script(struct v8 *v8, uint64_t bytecode, int64_t offset)
{
    return offset_in_script(
        position_at(v8, v8_field(v8, bytecode, v8->symbols.positions_in_bytecode), offset));
}

/* The baseline compiler notes how much machine code its prologue took, and then each bytecode. */
static int64_t bytecode_offset_at(struct v8 *v8, uint64_t bytecode, uint64_t array, uint64_t offset)
{
    const struct v8_symbols *symbols = &v8->symbols;
    uint64_t start = address_of(bytecode) + symbols->bytecode_header;
    size_t size = 0;
    size_t at = 0;
    uint8_t *table = symbols->bytecode_count != 0 ? v8_bytes(v8, array, &size) : NULL;
    uint64_t address = table != NULL ? take_varint(table, size, &at) : 0;
    uint64_t found = 0;

    while (table != NULL && at < size && (address += take_varint(table, size, &at)) <= offset) {
        uint8_t codes[2];

        remote_read(v8->memory, start + found, codes, sizeof codes);

        bool is_wide = codes[0] < WIDTH_PREFIXES;
        uint32_t row = is_wide ? codes[0] + 1u : 0;

        found += is_wide + symbols->bytecode_sizes[row * symbols->bytecode_count + codes[is_wide]];
    }
    free(table);
    return size != 0 ? (int64_t)found : -1;
}

/* A function with baseline code keeps its bytecode there. */
uint64_t v8_bytecode_of(struct v8 *v8, uint64_t info)
{
    uint64_t bytecode = v8_field_of_kind(v8, info, V8_BYTECODE);

    return bytecode != 0 ? bytecode
                         : v8_field_of_kind(v8, v8_field_of_kind(v8, info, V8_CODE), V8_BYTECODE);
}

bool v8_is_code_of(struct v8 *v8, struct machine_code code, uint64_t info)
{
    uint64_t bytecode = v8_field_of_kind(v8, code.code, V8_BYTECODE);
    /* Optimised code has its function just before its inlinings. Later versions wrap it. */
    uint64_t owner =
        v8_item(v8, v8_field_of_kind(v8, code.code, V8_ARRAY), v8->symbols.inlinings_index - 1);

    return bytecode != 0 ? bytecode == v8_bytecode_of(v8, info)
                         : owner == info || v8_field(v8, owner, 8) == info;
}

/* Adds the calls that were inlined at the position, and returns the outermost call's offset. */
static int64_t add_inlined(struct v8 *v8, uint64_t data, uint64_t position,
                           struct script_places *places)
{
    uint64_t inlinings = v8_item(v8, data, v8->symbols.inlinings_index);
    uint64_t literals = v8_item(v8, data, v8->symbols.literals_index);

    for (unsigned depth = 0; inlining_of(position) != 0 && depth < INLININGS_MAX; depth++) {
        uint64_t entry = ARRAY_HEADER + INLINING_BYTES * (inlining_of(position) - UINT64_C(1));
        uint64_t info = v8_item(v8, literals, (uint32_t)v8_field(v8, inlinings, entry + 8));

        if (v8_kind_of(v8, inlinings) != V8_BYTES)
            return NO_OFFSET;
        /* A function that was inlined into itself is not among the literals. */
        if (v8_kind_of(v8, info) == V8_FUNCTION_INFO)
            places->items[places->count++] =
                (struct script_place){info, offset_in_script(position)};
        position = v8_field(v8, inlinings, entry);
    }
    return offset_in_script(position);
}

/* As add_inlined, for Maglev's code. `info` is the code's own function. */
static int64_t add_inlined_by_maglev(struct v8 *v8, const struct unwind_source *source,
                                     struct machine_code code, uint64_t address, uint64_t info,
                                     struct script_places *places)
{
    struct bytecode_place calls[INLININGS_MAX];
    size_t count = maglev_places(v8, source, code, address, calls);

    while (count-- > 0 && address_of(calls[0].function_info) == address_of(info)) {
        struct bytecode_place call = calls[count];
        int64_t offset =
            v8_offset_in_script(v8, v8_bytecode_of(v8, call.function_info), call.offset);

        if (count == 0)
            return offset;
        places->items[places->count++] = (struct script_place){call.function_info, offset};
    }
    return NO_OFFSET;
}

struct script_places v8_places_at(struct v8 *v8, const struct unwind_source *source,
                                  struct machine_code code, uint64_t info, uint64_t pc,
                                  bool is_in_call)
{
    uint64_t bytecode = v8_field_of_kind(v8, code.code, V8_BYTECODE);
    uint64_t data = v8_field_of_kind(v8, code.code, V8_ARRAY);
    struct script_places places = {0};
    int64_t offset = NO_OFFSET;

    /* Compiled code has its table just after its bytecode, or after its data for deoptimisation. */
    uint64_t table = 0;

    for (uint64_t at = 8; at <= 24 && code.code != 0 && table == 0; at += 8) {
        enum v8_kind kind = v8_kind_of(v8, v8_field(v8, code.code, at));

        table = kind == V8_BYTECODE || kind == V8_ARRAY ? v8_field(v8, code.code, at + 8) : 0;
    }
    if (bytecode != 0) {
        offset = v8_offset_in_script(v8, bytecode,
                                     bytecode_offset_at(v8, bytecode, table, pc - code.start));
    } else if (data != 0) {
        uint64_t position = position_at(v8, table, (int64_t)(pc - code.start));

        offset = position != NO_POSITION
                     ? add_inlined(v8, data, position, &places)
                     : add_inlined_by_maglev(v8, source, code, pc + is_in_call, info, &places);
    } else {
        return places;
    }
    places.items[places.count++] = (struct script_place){info, offset};
    return places;
}
