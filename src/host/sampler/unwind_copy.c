/* Unwinds a copy of a stack, and turns its addresses into offsets in modules. */
#include "host/sampler/call_tree.h"

#include "host/sampler/stall_sampler.h"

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
    return pread(thread->source->memory->file, bytes, size, (off_t)address) == (ssize_t)size;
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
    const struct code_range *range = code_map_find(&thread->source->process->map, address);

    if (range == NULL || range->file == NULL)
        return (struct code_place){.is_code = range != NULL};
    return (struct code_place){true, range->file->elf, range->bias};
}

/*
 * Inferred frames may be stale, and an interpreter's are not. Unless some of those inside the
 * script's are of an extension, they are left out, and the rest is certain.
 */
static void drop_doubtful_frames(struct raw_frames *frames)
{
    struct raw_frame *items = frames->list.items;
    size_t count = 0;

    for (; items[count].named == NULL; count++) {
        if ((items[count].flags & FRAME_IS_RUNTIME) == 0 && items[count].module != NULL &&
            !is_runtime_path(items[count].module->path))
            return;
    }
    memmove(items, items + count, (frames->list.count -= count) * sizeof *items);
    frames->flags &= ~(uint32_t)STACK_IS_UNCERTAIN;
}

/* Takes over the backtrace. */
static void set_frames(struct raw_sample *sample, const struct copy_source *source,
                       struct v8_stack stack, uint32_t flags)
{
    struct sampled_process *process = source->process;
    script_frames scripts = {0};
    bool is_sound = true;

    raw_frames_free(&sample->frames);
    free(sample->task);
    sample->task = NULL;
    sample->frames.flags = flags;
    remote_forget(source->memory);
    if (process->python != NULL)
        is_sound = python_read_stack(process->python, source->memory, source->own_id, stack.native,
                                     &scripts, &sample->task);
    if (process->v8 != NULL)
        is_sound = v8_read_stack(process->v8, source->memory, &stack, &scripts);
    /* Python's frames are read after the copy was taken, so they may be of a later run. */
    if (is_sound && (process->python == NULL || source->is_in_run(source->context)))
        weave_frames(process, stack.native, &scripts, stack.lacks_pc, &sample->frames);
    if (process->python != NULL && scripts.count != 0 && sample->frames.list.count != 0 &&
        (flags & STACK_IS_UNCERTAIN) != 0)
        drop_doubtful_frames(&sample->frames);
    script_frames_free(&scripts);
    free(stack.native->frames.items);
}

void unwind_copy(const struct thread_copy *copy, const struct copy_source *source,
                 struct raw_sample *sample)
{
    struct copied_thread thread = {.source = source,
                                   .stack = copy->stack,
                                   .stack_size = copy->stack_size,
                                   .stack_start =
                                       copy->registers.values[own_machine()->stack_register]};
    const struct unwind_source words = {own_machine(), read_word, locate, read_code, &thread};
    struct backtrace trace = {0};

    unwind(&words, copy->registers, &trace);
    sample->taken_ns = copy->taken_ns;
    set_frames(sample, source, (struct v8_stack){&words, &trace, false}, 0);
}

void unwind_copies(const struct stack_copies *copies, const struct copy_source *source,
                   struct raw_sample *sample)
{
    struct sampled_process *process = source->process;
    struct copied_thread thread = {.source = source,
                                   .stack = (const uint8_t *)copies->after,
                                   .stack_size = 8 * copies->count,
                                   .stack_start = copies->start};
    const struct unwind_source words = {own_machine(), read_copied_word, locate, read_code,
                                        &thread};
    struct backtrace trace = {0};
    bool lacks_pc =
        process->v8 != NULL &&
        infer_v8_stack(&words, copies,
                       &(struct v8_test){process->v8, source->memory, &process->map.jumps}, &trace);

    if (!lacks_pc && copies->count != 0)
        lacks_pc = infer_stack(&words, &process->map, copies, &trace);
    sample->taken_ns = copies->taken_ns;
    set_frames(sample, source, (struct v8_stack){&words, &trace, lacks_pc}, STACK_IS_UNCERTAIN);
}
