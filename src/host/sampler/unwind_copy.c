/* Unwinds a copy of a stack, and turns its addresses into offsets in modules. */
#include "host/sampler/call_tree.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHUNK_BYTES 4096u

/* The latest that was read of the process's memory. Its address is 0 if there is none. */
struct chunk {
    uint64_t address;
    uint8_t bytes[CHUNK_BYTES];
};

struct copied_thread {
    const struct copy_source *source;
    /* The copy, and the address that it was taken from. */
    const uint8_t *stack;
    size_t stack_size;
    uint64_t stack_start;
    struct chunk beyond_copy;
    struct chunk code;
};

static bool read_memory(const struct copied_thread *thread, uint64_t address, void *bytes,
                        size_t size)
{
    return pread(thread->source->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

static bool load_chunk(const struct copied_thread *thread, struct chunk *chunk, uint64_t address)
{
    uint64_t start = address - address % CHUNK_BYTES;

    if (chunk->address != start)
        chunk->address = read_memory(thread, start, chunk->bytes, CHUNK_BYTES) ? start : 0;
    return chunk->address != 0;
}

static bool read_code(void *context, uint64_t address, void *bytes, size_t size)
{
    struct copied_thread *thread = context;

    if (address % CHUNK_BYTES + size > CHUNK_BYTES)
        return read_memory(thread, address, bytes, size);
    if (!load_chunk(thread, &thread->code, address))
        return false;
    memcpy(bytes, thread->code.bytes + address % CHUNK_BYTES, size);
    return true;
}

static bool read_copied_word(void *context, uint64_t address, uint64_t *value)
{
    const struct copied_thread *thread = context;
    uint64_t offset = address - thread->stack_start;

    if (offset >= thread->stack_size || thread->stack_size - offset < sizeof *value)
        return false;
    memcpy(value, thread->stack + offset, sizeof *value);
    return true;
}

/* Beyond the copy are the outer frames of a deep stack, or those that a handler's stack hides. */
static bool read_word(void *context, uint64_t address, uint64_t *value)
{
    struct copied_thread *thread = context;
    struct chunk *chunk = &thread->beyond_copy;
    uint64_t loaded = chunk->address;

    if (read_copied_word(thread, address, value))
        return true;
    if (address % sizeof *value != 0 || !load_chunk(thread, chunk, address) ||
        (chunk->address != loaded && !thread->source->is_in_run(thread->source->context))) {
        chunk->address = 0;
        return false;
    }
    memcpy(value, chunk->bytes + address % CHUNK_BYTES, sizeof *value);
    return true;
}

static struct code_place locate(void *context, uint64_t address)
{
    const struct copied_thread *thread = context;
    const struct code_range *range = code_map_find(thread->source->map, address);

    if (range == NULL || range->file == NULL)
        return (struct code_place){.is_code = range != NULL};
    return (struct code_place){true, range->file->elf, range->bias};
}

/* Takes over the backtrace. */
static void set_frames(struct raw_sample *sample, struct code_map *map, struct backtrace trace,
                       bool begins_with_function)
{
    sample->flags = trace.is_whole ? 0 : STACK_IS_TRUNCATED;
    sample->frames.count = 0;
    for (size_t i = 0; i < trace.addresses.count; i++) {
        uint64_t address = trace.addresses.items[i];
        const struct code_range *range = code_map_find(map, address);
        size_t count = sample->frames.count;

        if (range == NULL)
            break;
        /* Frames of generated code cannot be told apart, so one stands for a row of them. */
        if (range->file != NULL || count == 0 || sample->frames.items[count - 1].module != NULL)
            *LIST_ADD(sample->frames) = (struct raw_frame){
                range->file != NULL ? range->file->module : NULL, address - range->bias,
                begins_with_function && i == 0 ? ADDRESS_IN_FUNCTION : ADDRESS_OF_PLACE};
    }
    free(trace.addresses.items);
}

void unwind_copy(const struct thread_copy *copy, const struct copy_source *source,
                 struct raw_sample *sample)
{
    struct copied_thread thread = {.source = source,
                                   .stack = copy->stack,
                                   .stack_size = copy->stack_size,
                                   .stack_start =
                                       copy->registers.values[own_machine()->stack_register]};
    struct backtrace trace = {0};

    unwind(&(struct unwind_source){own_machine(), read_word, locate, read_code, &thread},
           copy->registers, &trace);
    sample->taken_ns = copy->taken_ns;
    set_frames(sample, source->map, trace, false);
}

void unwind_copies(const struct stack_copies *copies, const struct copy_source *source,
                   struct raw_sample *sample)
{
    struct copied_thread thread = {.source = source,
                                   .stack = (const uint8_t *)copies->after,
                                   .stack_size = 8 * copies->count,
                                   .stack_start = copies->start};
    struct backtrace trace = {0};
    bool begins_with_function = infer_stack(
        &(struct unwind_source){own_machine(), read_copied_word, locate, read_code, &thread},
        source->map, copies, &trace);

    sample->taken_ns = copies->taken_ns;
    set_frames(sample, source->map, trace, begins_with_function);
    sample->flags |= STACK_IS_UNCERTAIN;
}
