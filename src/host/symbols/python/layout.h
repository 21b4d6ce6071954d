/* CPython's structs, and the parts of its reader. */
#ifndef KYMO_HOST_SYMBOLS_PYTHON_LAYOUT_H
#define KYMO_HOST_SYMBOLS_PYTHON_LAYOUT_H

#include "host/symbols/python/python.h"

/* These are the same in all versions. */
#define TYPE_IN_OBJECT 8u
#define SIZE_IN_OBJECT 16u
#define NAME_IN_TYPE 24u

/* Offsets of fields on a 64-bit machine. */
struct python_layout {
    uint32_t first_interpreter, next_interpreter, first_thread;
    uint32_t next_thread, thread_id, thread_frame;
    /* In 3.11 and 3.12, `thread_frame` leads to a struct on the C stack, which has the frame here.
     */
    uint32_t frame_in_cframe;
    uint32_t previous, code, instruction, first_local;
    /* From 3.11 on. Before that, a frame has a pointer to its coroutine at `coroutine`. */
    uint32_t owner, frame_in_coroutine, coroutine;
    uint32_t code_flags, first_line, file_name, name, line_table, bytecode;
    /* The sizes of the headers of the two kinds of string. */
    uint32_t ascii_header, compact_header;
};

struct python {
    struct python_symbols symbols;
    struct python_layout at;
    /* The address of the type of code objects, once one has been seen. */
    uint64_t code_type;
    struct frame_cache cache;
    /* The task that was found last, and a hash of its coroutine. */
    uint64_t task;
    uint64_t task_key;
};

struct python_frame {
    uint64_t address;
    uint64_t code;
    /* A pointer, or before 3.11 an index. */
    uint64_t instruction;
    uint64_t stack_address;
};

typedef LIST(struct python_frame) python_frames;

/* The name of the object's type, which the caller frees. */
char *python_type_name(struct remote_memory *memory, uint64_t object);

/* NULL unless the object is a plain string. The caller frees it. */
char *python_text(const struct python *python, struct remote_memory *memory, uint64_t object);

/* NULL unless the frame's code is a code object. It is valid until the next call. */
const struct frame *name_python_frame(struct python *python, struct remote_memory *memory,
                                      const struct python_frame *frame);

/* The name of the task that runs these frames, or NULL. The caller frees it. */
char *find_task_name(struct python *python, struct remote_memory *memory,
                     const python_frames *frames);

#endif
