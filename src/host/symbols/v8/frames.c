/* Tells which native frames are JavaScript's, and where in its source each one is. */
#include "host/symbols/v8/heap.h"

#include <stdlib.h>
#include <string.h>

/* What a JavaScript frame has below its frame pointer. The last two are the interpreter's. */
#define CONTEXT_BELOW 8u
#define FUNCTION_BELOW 16u
#define BYTECODE_BELOW 32u
#define OFFSET_BELOW 40u

#define CODE_ALIGNMENT 16u
#define CODE_BYTES_MAX (1u << 20)
#define SEARCH_BYTES 4096u
#define START_IN_CODE 40u

/* A built-in function without a frame may have pushed this much after its return address. */
#define LEAF_WORDS 8u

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

static uint64_t position_in_bytecode(struct v8 *v8, uint64_t bytecode, int64_t offset)
{
    return position_at(v8, v8_field(v8, bytecode, v8->symbols.positions_in_bytecode), offset);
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

/* Machine code follows the header of its object, whose map is the first one before it. */
static struct machine_code find_code(struct v8 *v8, uint64_t pc)
{
    bool has_streams = v8->symbols.types[V8_INSTRUCTIONS] != 0;
    uint64_t words[SEARCH_BYTES / 8];

    for (uint64_t page = pc - pc % SEARCH_BYTES;
         pc - page < CODE_BYTES_MAX && remote_read(v8->memory, page, words, sizeof words);
         page -= SEARCH_BYTES) {
        for (size_t i = COUNT_OF(words); i-- > 0;) {
            uint64_t object = page + 8 * i + 1;

            if (object > pc || object % CODE_ALIGNMENT != 1 || !is_object(words[i]) ||
                (v8->instructions_map != 0 && words[i] != v8->instructions_map) ||
                v8_kind_of(v8, object) != (has_streams ? V8_INSTRUCTIONS : V8_CODE))
                continue;

            uint64_t code = has_streams ? v8_field_of_kind(v8, object, V8_CODE) : object;

            v8->instructions_map = words[i];
            return (struct machine_code){code, has_streams
                                                   ? v8_field(v8, code, START_IN_CODE)
                                                   : object - 1 + v8->symbols.instructions_header};
        }
    }
    return (struct machine_code){0};
}

struct walk {
    struct v8 *v8;
    const struct unwind_source *source;
    script_frames *frames;
    uint64_t frame_pointer;
};

static uint64_t word_below(const struct walk *walk, uint64_t distance)
{
    uint64_t word = 0;

    walk->source->read_word(walk->source->context, walk->frame_pointer - distance, &word);
    return word;
}

static bool is_generated(const struct walk *walk, uint64_t address)
{
    struct code_place place = walk->source->locate(walk->source->context, address);

    return place.is_code && place.file == NULL;
}

/* A function that is built into V8 has no script, and gets no frame. */
static void add_frame(const struct walk *walk, uint64_t info, uint64_t position)
{
    const struct frame *frame = v8_make_frame(walk->v8, info, offset_in_script(position));

    if (frame != NULL)
        *LIST_ADD(*walk->frames) = (struct script_frame){frame, walk->frame_pointer};
}

/* Adds the calls that were inlined at the position, and returns the position of the outermost. */
static uint64_t add_inlined(const struct walk *walk, uint64_t data, uint64_t position)
{
    struct v8 *v8 = walk->v8;
    uint64_t inlinings = v8_item(v8, data, v8->symbols.inlinings_index);
    uint64_t literals = v8_item(v8, data, v8->symbols.literals_index);

    for (unsigned depth = 0; inlining_of(position) != 0 && depth < INLININGS_MAX; depth++) {
        uint64_t entry = ARRAY_HEADER + INLINING_BYTES * (inlining_of(position) - UINT64_C(1));
        uint64_t info = v8_item(v8, literals, (uint32_t)v8_field(v8, inlinings, entry + 8));

        if (v8_kind_of(v8, inlinings) != V8_BYTES)
            return NO_POSITION;
        /* A function that was inlined into itself is not among the literals. */
        if (v8_kind_of(v8, info) == V8_FUNCTION_INFO)
            add_frame(walk, info, position);
        position = v8_field(v8, inlinings, entry);
    }
    return position;
}

/* A function with baseline code keeps its bytecode there. */
static uint64_t bytecode_of(struct v8 *v8, uint64_t info)
{
    uint64_t bytecode = v8_field_of_kind(v8, info, V8_BYTECODE);

    return bytecode != 0 ? bytecode
                         : v8_field_of_kind(v8, v8_field_of_kind(v8, info, V8_CODE), V8_BYTECODE);
}

/* As add_inlined, for Maglev's code. `info` is the frame's own function. */
static uint64_t add_inlined_by_maglev(const struct walk *walk, struct machine_code code,
                                      uint64_t address, uint64_t info)
{
    struct bytecode_place places[INLININGS_MAX];
    size_t count = maglev_places(walk->v8, walk->source, code, address, places);

    while (count-- > 0 && address_of(places[0].function_info) == address_of(info)) {
        struct bytecode_place place = places[count];
        uint64_t position = position_in_bytecode(
            walk->v8, bytecode_of(walk->v8, place.function_info), place.offset);

        if (count == 0)
            return position;
        add_frame(walk, place.function_info, position);
    }
    return NO_POSITION;
}

/*
 * `pc` is the frame's next instruction, or is inside its call, or is 0. Returns false if the frame
 * is torn.
 */
static bool add_frames_at(const struct walk *walk, uint64_t pc, bool is_in_call)
{
    struct v8 *v8 = walk->v8;
    uint64_t info = v8_field_of_kind(v8, word_below(walk, FUNCTION_BELOW), V8_FUNCTION_INFO);
    uint64_t bytecode = word_below(walk, BYTECODE_BELOW);
    struct machine_code code =
        is_generated(walk, pc) ? find_code(v8, pc) : (struct machine_code){0};
    uint64_t data = v8_field_of_kind(v8, code.code, V8_ARRAY);
    uint64_t position = NO_POSITION;

    /* Compiled code has its table just after its bytecode, or after its data for deoptimisation. */
    uint64_t table = 0;

    for (uint64_t offset = 8; offset <= 24 && code.code != 0 && table == 0; offset += 8) {
        enum v8_kind kind = v8_kind_of(v8, v8_field(v8, code.code, offset));

        table = kind == V8_BYTECODE || kind == V8_ARRAY ? v8_field(v8, code.code, offset + 8) : 0;
    }
    if (v8_field_of_kind(v8, code.code, V8_BYTECODE) != 0) {
        bytecode = v8_field_of_kind(v8, code.code, V8_BYTECODE);
        position = position_in_bytecode(v8, bytecode,
                                        bytecode_offset_at(v8, bytecode, table, pc - code.start));
    } else if (data != 0) {
        position = position_at(v8, table, (int64_t)(pc - code.start));
        position = position != NO_POSITION
                       ? add_inlined(walk, data, position)
                       : add_inlined_by_maglev(walk, code, pc + is_in_call, info);
    } else if (v8_kind_of(v8, bytecode) == V8_BYTECODE) {
        /* The interpreter counts from the tagged pointer. A baseline frame has no number here. */
        uint64_t saved = word_below(walk, OFFSET_BELOW);
        int64_t offset =
            is_object(saved) ? -1 : integer_of(saved) + INT64_C(1) - v8->symbols.bytecode_header;

        position = position_in_bytecode(v8, bytecode, offset);
    }
    if (offset_in_script(position) < 0)
        position = position_in_bytecode(v8, bytecode_of(v8, info), -1);
    add_frame(walk, info, position);
    return info != 0;
}

bool is_v8_frame(struct v8 *v8, struct remote_memory *memory, const struct unwind_source *source,
                 uint64_t frame_pointer)
{
    const struct walk walk = {v8, source, .frame_pointer = frame_pointer};

    v8->memory = memory;
    return is_object(word_below(&walk, CONTEXT_BELOW)) &&
           v8_kind_of(v8, word_below(&walk, FUNCTION_BELOW)) == V8_FUNCTION &&
           v8_kind_of(v8, word_below(&walk, CONTEXT_BELOW)) == V8_CONTEXT;
}

/* Where compiled code has called a built-in function that has no frame, this finds that call. */
static uint64_t pc_in_frame(const struct walk *walk, const struct native_frame *frame)
{
    uint64_t word = frame->address + 1;

    for (uint64_t i = 0; i < LEAF_WORDS && !is_generated(walk, word - 1); i++) {
        if (frame->stack_pointer + 8 * i >= frame->frame_pointer ||
            !walk->source->read_word(walk->source->context, frame->stack_pointer + 8 * i, &word))
            break;
    }
    return is_generated(walk, word - 1) ? word - 1 : frame->address;
}

bool v8_read_stack(struct v8 *v8, struct remote_memory *memory, const struct v8_stack *stack,
                   script_frames *frames)
{
    struct walk walk = {v8, stack->source, .frames = frames};
    bool is_whole = true;

    v8->memory = memory;
    id_map_free(&v8->type_by_map);
    for (size_t i = 0; i < stack->native->frames.count && is_whole; i++) {
        const struct native_frame *frame = &stack->native->frames.items[i];

        /* Only V8's own code has no rules for unwinding. */
        walk.frame_pointer = frame->frame_pointer;
        if (frame->has_rule || !is_object(word_below(&walk, CONTEXT_BELOW)))
            continue;

        uint64_t pc = i != 0 ? frame->address : stack->lacks_pc ? 0 : pc_in_frame(&walk, frame);

        if (is_v8_frame(v8, memory, stack->source, frame->frame_pointer))
            is_whole = add_frames_at(&walk, pc, i != 0 || pc != frame->address);
        else
            is_whole = i == 0 || !is_generated(&walk, frame->address);
    }
    if (!is_whole)
        script_frames_free(frames);
    return is_whole;
}
