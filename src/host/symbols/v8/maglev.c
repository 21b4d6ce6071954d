/*
 * Maglev, the compiler that Node 24 uses for warm code, keeps no table of source positions. But its
 * code can fall back to the interpreter at each check and each call. The description of how to do
 * that, a translation, names every inlined function and its bytecode there.
 */
#include "host/symbols/instruction.h"
#include "host/symbols/v8/heap.h"

#include <stdlib.h>

/* Each fallback has these items in the deoptimisation data, from a place after the inlinings. */
#define FALLBACKS_AFTER_INLININGS 4u
#define ITEMS_OF_FALLBACK 3u
#define TRANSLATION_ITEM 1u
#define EXIT_ITEM 2u

#define SAFEPOINTS_HEADER 16u
#define FALLBACKS_MAX 4096u
#define INSTRUCTIONS_MAX 512u
#define OPERATIONS_MAX 8192u

/* The first opcodes each begin a frame of the interpreter, and the next two one of a built-in. */
#define INTERPRETER_OPCODES 2u
#define SCRIPT_OPCODES 4u

static uint32_t fallback_item(struct v8 *v8, uint64_t data, uint32_t fallback, uint32_t item)
{
    return (uint32_t)integer_of(v8_item(v8, data,
                                        v8->symbols.inlinings_index + FALLBACKS_AFTER_INLININGS +
                                            ITEMS_OF_FALLBACK * fallback + item));
}

static uint64_t number_at(struct v8 *v8, uint64_t address, uint32_t size)
{
    return remote_u32(v8->memory, address) & ((UINT64_C(1) << 8 * size) - 1);
}

/* Gives the fallback for each offset in the code that has one: a check's exit, or a call's end. */
static struct id_map list_fallbacks(struct v8 *v8, struct machine_code code, uint64_t data)
{
    const struct v8_symbols *symbols = &v8->symbols;
    struct id_map fallbacks = {0};

    for (uint32_t i = 0, exit; i < FALLBACKS_MAX && (exit = fallback_item(v8, data, i, EXIT_ITEM));
         i++)
        id_map_put(&fallbacks, exit, i);

    /* The table of safepoints follows the code. A word in its header has its fields' sizes. */
    uint64_t table = code.start + code.size;
    uint32_t count = remote_u32(v8->memory, table + symbols->count_in_safepoints);
    uint32_t form = remote_u32(v8->memory, table + symbols->count_in_safepoints + 4);
    uint32_t offset_bytes = form >> 4 & 7;
    uint32_t index_bytes = form >> 7 & 7;
    uint64_t entry_bytes = 2 * offset_bytes + index_bytes + 1 + (form >> 1 & 7);

    for (uint32_t i = 0; (form & 1) != 0 && i < count && i < FALLBACKS_MAX; i++) {
        uint64_t entry = table + SAFEPOINTS_HEADER + i * entry_bytes;
        uint64_t index = number_at(v8, entry + offset_bytes, index_bytes);

        if (index != 0)
            id_map_put(&fallbacks, number_at(v8, entry, offset_bytes), (uint32_t)index - 1);
    }
    return fallbacks;
}

/* The fallback that is the fewest instructions after `address`, or NO_INDEX. */
static uint32_t nearest_fallback(const struct unwind_source *source, const struct id_map *fallbacks,
                                 uint64_t start, uint64_t address)
{
    uint64_t queue[INSTRUCTIONS_MAX] = {address};
    size_t count = 1;

    for (size_t i = 0; i < count; i++) {
        uint32_t fallback = id_map_get(fallbacks, queue[i] - start);

        if (fallback != NO_INDEX)
            return fallback;
        if (count + 2 > COUNT_OF(queue))
            continue;

        struct instruction step = decode_instruction(source, queue[i]);

        if ((step.flow == FLOW_BRANCH || step.flow == FLOW_JUMP) && step.target != 0)
            queue[count++] = step.target;
        if (step.flow == FLOW_NEXT || step.flow == FLOW_BRANCH || step.flow == FLOW_CALL)
            queue[count++] = step.next;
    }
    return NO_INDEX;
}

struct operation {
    uint32_t opcode;
    uint64_t operands[3];
};

/* An opcode past the last is a short form of the last, which repeats so many earlier operations. */
static struct operation take_operation(const struct v8_symbols *symbols, const uint8_t *table,
                                       size_t size, size_t *at)
{
    struct operation operation = {.opcode = *at < size ? table[(*at)++] : UINT8_MAX};

    if (operation.opcode >= symbols->opcode_count)
        return (struct operation){symbols->opcode_count - 1,
                                  {operation.opcode - symbols->opcode_count}};
    for (uint32_t i = 0; i < symbols->operand_counts[operation.opcode] && *at < size; i++) {
        uint64_t operand = take_varint(table, size, at);

        if (i < COUNT_OF(operation.operands))
            operation.operands[i] = operand;
    }
    return operation;
}

/* These operands have their sign in the lowest bit. */
static int64_t signed_operand(uint64_t operand)
{
    return operand & 1 ? -(int64_t)(operand >> 1) : (int64_t)(operand >> 1);
}

static size_t read_translation(struct v8 *v8, uint64_t data, size_t at,
                               struct bytecode_place places[INLININGS_MAX])
{
    const struct v8_symbols *symbols = &v8->symbols;
    uint64_t literals = v8_item(v8, data, symbols->literals_index);
    size_t size = 0;
    uint8_t *table = v8_bytes(v8, v8_item(v8, data, 0), &size);
    size_t count = 0;

    size = table != NULL ? size : 0;

    /* It begins with its distance from the translation that it repeats, and its counts of frames.
     */
    size_t basis = at;
    struct operation operation = take_operation(symbols, table, size, &at);
    int64_t frames = signed_operand(operation.operands[2]);
    uint64_t repeats = 0;

    basis -= operation.operands[0];
    take_operation(symbols, table, size, &basis);
    for (size_t i = 0; i < OPERATIONS_MAX && frames != 0 && count < INLININGS_MAX; i++) {
        struct operation earlier = take_operation(symbols, table, size, &basis);

        if (repeats == 0) {
            operation = take_operation(symbols, table, size, &at);
            repeats = operation.opcode == symbols->opcode_count - 1 ? operation.operands[0] : 0;
        }
        operation = repeats != 0 ? earlier : operation;
        repeats -= repeats != 0;
        frames -= operation.opcode < SCRIPT_OPCODES;
        if (operation.opcode < INTERPRETER_OPCODES)
            places[count++] = (struct bytecode_place){
                v8_item(v8, literals, (uint32_t)signed_operand(operation.operands[1])),
                signed_operand(operation.operands[0])};
    }
    free(table);
    return frames == 0 ? count : 0;
}

size_t maglev_places(struct v8 *v8, const struct unwind_source *source, struct machine_code code,
                     uint64_t address, struct bytecode_place places[INLININGS_MAX])
{
    uint64_t data = v8_field_of_kind(v8, code.code, V8_ARRAY);

    if (v8->symbols.opcode_count == 0)
        return 0;

    struct id_map fallbacks = list_fallbacks(v8, code, data);
    uint32_t fallback = nearest_fallback(source, &fallbacks, code.start, address);

    id_map_free(&fallbacks);
    return fallback != NO_INDEX
               ? read_translation(v8, data, fallback_item(v8, data, fallback, TRANSLATION_ITEM),
                                  places)
               : 0;
}
