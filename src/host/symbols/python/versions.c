/* Tells CPython's version, and has the layout of each. They are from its internal headers. */
#include "host/symbols/python/layout.h"

#include <stdlib.h>

#define FIRST_MINOR 9u

/* From 3.13 on, the runtime begins with a table of offsets. This says where in it one is. */
#define IS_LISTED 0x10000u
#define LISTED(at) (IS_LISTED | (at))
#define IS_FREE_THREADED_IN_LIST 16u

/* clang-format off */
static const struct python_layout layouts[] = {
    {32, 0, 8, 8, 176, 24, 0,
     24, 32, 104, 360, 0, 0, 96, 36, 40, 104, 112, 120, 0, 48, 72},
    {32, 0, 8, 8, 176, 24, 0,
     24, 32, 96, 352, 0, 0, 88, 36, 40, 104, 112, 120, 0, 48, 72},
    {40, 0, 16, 8, 152, 56, 8,
     48, 32, 56, 72, 69, 80, 0, 48, 72, 112, 120, 136, 184, 48, 72},
    {40, 0, 72, 8, 136, 56, 0,
     8, 0, 56, 72, 70, 72, 0, 48, 68, 112, 120, 136, 192, 40, 56},
    {LISTED(40), LISTED(64), LISTED(72), LISTED(168), LISTED(192), LISTED(184), 0,
     8, 0, 56, 72, 70, 72, 0, 48, 68, 112, 120, 136, 200, 40, 56},
    {LISTED(40), LISTED(64), LISTED(72), LISTED(192), LISTED(216), LISTED(208), 0,
     8, 0, 56, 80, 74, 72, 0, 48, 68, 112, 120, 136, 208, 40, 56},
};
/* clang-format on */

bool find_python(struct elf_file *file, struct python_symbols *symbols)
{
    struct elf_symbol runtime = elf_file_symbol(file, "_PyRuntime");
    uint32_t version = 0;

    if (runtime.address == 0)
        return false;

    struct elf_symbol evaluator = elf_file_symbol(file, "_PyEval_EvalFrameDefault");
    uint64_t version_at = elf_file_symbol(file, "Py_Version").address;

    /* Before 3.11 there is no number, so the version is told by functions that each one added. */
    if (version_at != 0)
        elf_file_read(file, version_at, &version, sizeof version);
    *symbols = (struct python_symbols){runtime.address,
                                       version_at != 0 ? (version >> 16) - 0x300
                                       : elf_file_symbol(file, "Py_IsNone").address != 0       ? 10
                                       : elf_file_symbol(file, "PyFrame_GetCode").address != 0 ? 9
                                                                                               : 0,
                                       evaluator.address, evaluator.size};
    return true;
}

struct python *python_open(struct python_symbols symbols, uint64_t bias,
                           struct remote_memory *memory)
{
    symbols.runtime += bias;
    symbols.evaluator += bias;
    if (symbols.minor - FIRST_MINOR >= COUNT_OF(layouts) ||
        (symbols.minor >= 13 &&
         remote_word(memory, symbols.runtime + IS_FREE_THREADED_IN_LIST) != 0))
        return NULL;

    struct python *python = allocate(1, sizeof *python);
    struct python_layout *at = &python->at;
    uint32_t *const listed[] = {&at->first_interpreter, &at->next_interpreter, &at->first_thread,
                                &at->next_thread,       &at->thread_id,        &at->thread_frame};

    *python = (struct python){symbols, .at = layouts[symbols.minor - FIRST_MINOR]};
    for (size_t i = 0; i < COUNT_OF(listed); i++) {
        if (*listed[i] & IS_LISTED)
            *listed[i] = remote_u32(memory, symbols.runtime + *listed[i] - IS_LISTED);
    }
    return python;
}

void python_close(struct python *python)
{
    if (python != NULL)
        frame_cache_free(&python->cache);
    free(python);
}
