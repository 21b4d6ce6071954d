/*
 * V8's objects. Their layouts drift between versions, and V8 exports only some offsets. So a field
 * is mostly found by the kind of object that it points to.
 */
#ifndef KYMO_HOST_SYMBOLS_V8_HEAP_H
#define KYMO_HOST_SYMBOLS_V8_HEAP_H

#include "host/symbols/v8/v8.h"

/* Where the lines of one script end. */
struct line_ends {
    uint64_t key;
    LIST(uint32_t) ends;
};

#define SCRIPTS_KEPT 16u

struct v8 {
    struct v8_symbols symbols;
    struct remote_memory *memory;
    /* The instance type of each map that has been read in this sample. */
    struct id_map type_by_map;
    /* The map of the objects that hold machine code, once one has been found. */
    uint64_t instructions_map;
    /* Where Node 24 keeps the code of each function, once that has been found. */
    uint64_t dispatch_table;
    struct line_ends scripts[SCRIPTS_KEPT];
    size_t next_script;
};

/* Arrays have a map, a length and then their items. */
#define ARRAY_HEADER 16u

/* A pointer to an object has its lowest bit set. An integer is in the upper half of its word. */
static inline bool is_object(uint64_t word)
{
    return (word & 1) != 0;
}

static inline int32_t integer_of(uint64_t word)
{
    return (int32_t)(word >> 32);
}

/* A weak pointer also has its second bit set. */
static inline uint64_t address_of(uint64_t object)
{
    return object & ~UINT64_C(3);
}

static inline uint64_t v8_field(struct v8 *v8, uint64_t object, uint64_t offset)
{
    return is_object(object) ? remote_word(v8->memory, address_of(object) + offset) : 0;
}

/* Trusted and protected arrays come as plain ones. */
enum v8_kind v8_kind_of(struct v8 *v8, uint64_t object);

/* The first of the object's early fields that is of this kind, or 0. */
uint64_t v8_field_of_kind(struct v8 *v8, uint64_t object, enum v8_kind kind);

/* An array's item, or 0. */
uint64_t v8_item(struct v8 *v8, uint64_t array, uint32_t index);

/* A copy of an array of bytes, or NULL. The caller frees it. */
uint8_t *v8_bytes(struct v8 *v8, uint64_t array, size_t *size);

/* Reads a number of seven bits a byte from such an array, and moves `at` past it. */
uint64_t take_varint(const uint8_t *table, size_t size, size_t *at);

struct machine_code {
    /* The object that describes it, or 0 if none was found. */
    uint64_t code;
    uint64_t start;
    uint32_t size;
};

struct machine_code v8_code_at(struct v8 *v8, uint64_t pc);

/* The code that the function's next call would run. */
struct machine_code v8_code_of(struct v8 *v8, uint64_t function);

uint64_t v8_bytecode_of(struct v8 *v8, uint64_t function_info);

bool v8_is_code_of(struct v8 *v8, struct machine_code code, uint64_t function_info);

#define NO_OFFSET (-1)

/* That of the bytecode at `offset`, or NO_OFFSET. The function's start is at -1. */
int64_t v8_offset_in_script(struct v8 *v8, uint64_t bytecode, int64_t offset);

struct bytecode_place {
    uint64_t function_info;
    int64_t offset;
};

#define INLININGS_MAX 32u

/*
 * Where Maglev's code is when it goes on from `address`: in its own function, and then in each that
 * is inlined there. Returns how many places that is, or 0 if it is not known.
 */
size_t maglev_places(struct v8 *v8, const struct unwind_source *source, struct machine_code code,
                     uint64_t address, struct bytecode_place places[INLININGS_MAX]);

struct script_place {
    uint64_t function_info;
    /* In the script, or NO_OFFSET. */
    int64_t offset;
};

/* The innermost inlined call comes first, and the code's own function last. */
struct script_places {
    size_t count;
    struct script_place items[INLININGS_MAX + 1];
};

/* `info` is the code's own function. There are no places if the code has no tables. */
struct script_places v8_places_at(struct v8 *v8, const struct unwind_source *source,
                                  struct machine_code code, uint64_t info, uint64_t pc,
                                  bool is_in_call);

/* The same for an innermost frame with no program counter. There may be none. */
struct script_places v8_guess_places(struct v8 *v8, const struct unwind_source *source,
                                     struct machine_code code, uint64_t info,
                                     uint64_t frame_pointer);

/* The frame of a function at a position in its script, or NULL. The caller releases it. */
const struct frame *v8_make_frame(struct v8 *v8, uint64_t function_info, int64_t position);

#endif
