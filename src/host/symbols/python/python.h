/* Reads CPython 3.9 to 3.14 from outside, while it runs. */
#ifndef KYMO_HOST_SYMBOLS_PYTHON_PYTHON_H
#define KYMO_HOST_SYMBOLS_PYTHON_PYTHON_H

#include "host/symbols/scripts.h"

/* What an interpreter's file says of it. Addresses are those in the file. */
struct python_symbols {
    uint64_t runtime;
    /* 11 for Python 3.11, or 0 if that is not known. */
    unsigned minor;
    /* The code of the function that runs bytecode. */
    uint64_t evaluator;
    uint64_t evaluator_size;
};

/* False if the file is no CPython. */
bool find_python(struct elf_file *file, struct python_symbols *symbols);

/* NULL for a version or a build whose layout kymo does not know. */
struct python *python_open(struct python_symbols symbols, uint64_t bias,
                           struct remote_memory *memory);
void python_close(struct python *python);

/* A thread is given by its id in the process's own namespace. */

/*
 * Adds the thread's frames, if it has any. Returns false if they kept changing. `native` is its
 * native stack, which may be empty. Unless `task` is NULL, it gets the asyncio task's name or NULL.
 */
bool python_read_stack(struct python *python, struct remote_memory *memory, uint32_t thread,
                       const struct backtrace *native, script_frames *frames, char **task);

/* The thread that holds the GIL, if the futex at this address is part of the GIL. Otherwise 0. */
uint32_t python_gil_holder(const struct python *python, struct remote_memory *memory,
                           uint64_t futex);

/* The thread that this one is in Thread.join of, or 0. */
uint32_t python_joined_thread(struct python *python, struct remote_memory *memory, uint32_t thread);

#endif
