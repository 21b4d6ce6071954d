/* Reads the JavaScript frames of Node 18 to 24 from outside, while it runs. */
#ifndef KYMO_HOST_SYMBOLS_V8_V8_H
#define KYMO_HOST_SYMBOLS_V8_V8_H

#include "host/symbols/scripts.h"

/* The kinds of object that kymo tells apart. */
enum v8_kind {
    V8_FUNCTION,
    V8_FUNCTION_INFO,
    V8_SCRIPT,
    V8_SCOPE_INFO,
    V8_BYTECODE,
    V8_CODE,
    V8_INSTRUCTIONS,
    V8_BYTES,
    V8_TRUSTED_BYTES,
    V8_ARRAY,
    V8_PROTECTED_ARRAY,
    V8_TRUSTED_ARRAY,
    V8_CONTEXT,
    V8_STRING,
    V8_OTHER
};

/* What V8's file says of it, mostly in the constants that it exports for debuggers. */
struct v8_symbols {
    /* False for a version or a build that kymo does not know. */
    bool is_known;
    /* The instance type of each kind, or 0. For contexts it is the first. */
    uint32_t types[V8_STRING];
    uint32_t last_context;
    uint32_t bytecode_header;
    uint32_t positions_in_bytecode;
    uint32_t instructions_header;
    uint32_t first_scope_variable;
    uint32_t literals_index;
    uint32_t inlinings_index;
    /* The size of each bytecode, for each of three widths. */
    uint32_t bytecode_count;
    uint8_t bytecode_sizes[3 * 256];
    uint32_t size_in_code;
    /* The variable that points to what all isolates share, or 0. */
    uint64_t isolate_group;
    uint32_t count_in_safepoints;
    /* How many operands each opcode of a translation has. */
    uint32_t opcode_count;
    uint32_t operand_counts[64];
};

/* False if the file is no V8. */
bool find_v8(struct elf_file *file, struct v8_symbols *symbols);

struct v8 *v8_open(const struct v8_symbols *symbols, uint64_t bias);
void v8_close(struct v8 *v8);

/* A thread's stack, as it was when it was unwound. */
struct v8_stack {
    const struct unwind_source *source;
    const struct backtrace *native;
    /* The stack is inferred, so the innermost frame's address is in a recent call, or is 0. */
    bool lacks_pc;
};

/* Adds the JavaScript frames. Returns false, and adds none, if one of them could not be read. */
bool v8_read_stack(struct v8 *v8, struct remote_memory *memory, const struct v8_stack *stack,
                   script_frames *frames);

/* Whether the frame at this frame pointer is that of a JavaScript function. */
bool is_v8_frame(struct v8 *v8, struct remote_memory *memory, const struct unwind_source *source,
                 uint64_t frame_pointer);

/* For such a frame: whether the call at `address` is in the code of another function. */
bool is_foreign_call(struct v8 *v8, const struct unwind_source *source, uint64_t frame_pointer,
                     uint64_t address);

#endif
