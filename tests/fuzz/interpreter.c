/* The readers of CPython and V8. The input is all of the process's memory, from address 0. */
#include "fuzz.h"
#include "host/symbols/python/python.h"
#include "host/symbols/v8/v8.h"

#include <fcntl.h>
#include <string.h>

#define ROOT 64u
#define NATIVE_FRAMES 4u

static bool read_word(void *memory, uint64_t address, uint64_t *value)
{
    return remote_read(memory, address, value, sizeof *value);
}

static bool read_code(void *memory, uint64_t address, void *bytes, size_t size)
{
    return remote_read(memory, address, bytes, size);
}

static struct code_place locate(void *memory, uint64_t address)
{
    (void)memory;
    return (struct code_place){.is_code = address != 0};
}

static void read_python(struct remote_memory *memory, unsigned minor,
                        const struct backtrace *native)
{
    struct python *python = python_open((struct python_symbols){ROOT, minor, 0, 4096}, 0, memory);
    uint32_t thread = remote_u32(memory, 4);
    script_frames frames = {0};
    char *task = NULL;

    if (python == NULL)
        return;
    if (!python_read_stack(python, memory, thread, native, &frames, &task) && frames.count != 0)
        abort();
    python_gil_holder(python, memory, remote_word(memory, 8));
    python_joined_thread(python, memory, thread);
    script_frames_free(&frames);
    free(task);
    python_close(python);
}

static void read_v8(struct remote_memory *memory, bool is_old, const struct backtrace *native)
{
    struct v8_symbols symbols = {true,
                                 .last_context = V8_STRING + 129,
                                 .bytecode_header = 56,
                                 .positions_in_bytecode = is_old ? 32 : 24,
                                 .instructions_header = is_old ? 128 : 32,
                                 .first_scope_variable = 3,
                                 .literals_index = 2,
                                 .inlinings_index = 7,
                                 .bytecode_count = 200,
                                 .size_in_code = 56,
                                 .isolate_group = is_old ? 0 : ROOT,
                                 .opcode_count = 8,
                                 .operand_counts = {6, 4, 3, 3, 3, 0, 1, 1}};
    const struct unwind_source source = {find_machine("x86_64"), read_word, locate, read_code,
                                         memory};
    script_frames frames = {0};

    for (uint32_t kind = 0; kind < V8_STRING; kind++)
        symbols.types[kind] = 128 + kind;
    memset(symbols.bytecode_sizes, 2, sizeof symbols.bytecode_sizes);

    struct v8 *v8 = v8_open(&symbols, 0);

    if (!v8_read_stack(v8, memory, &(struct v8_stack){&source, native, native->is_whole},
                       &frames) &&
        frames.count != 0)
        abort();
    script_frames_free(&frames);
    v8_close(v8);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct remote_memory memory = {.file = open(as_file(bytes, size), O_RDONLY)};
    uint32_t choice = remote_u32(&memory, 0) % 8;
    struct backtrace native = {.is_whole = size % 2 != 0};

    for (uint64_t at = 16; native.frames.count < NATIVE_FRAMES; at += 16)
        *LIST_ADD(native.frames) = (struct native_frame){remote_word(&memory, at), at,
                                                         remote_word(&memory, at + 8), false};
    if (choice < 6)
        read_python(&memory, 9 + choice, &native);
    else
        read_v8(&memory, choice == 6, &native);
    free(native.frames.items);
    close(memory.file);
    return 0;
}
