#include "host/analyse/unwind.h"
#include "host/watcher/samples.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHUNK_BYTES 4096u

struct copied_thread {
    const struct thread_copy *copy;
    const struct sampled_process *process;
    /* The latest that was read from beyond the copy. Its address is 0 if there is none. */
    uint64_t chunk_address;
    uint8_t chunk[CHUNK_BYTES];
};

static bool read_memory(void *context, uint64_t address, void *bytes, size_t size)
{
    const struct copied_thread *thread = context;

    return pread(thread->process->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

/* Beyond the copy are the outer frames of a deep stack, or those that a handler's stack hides. */
static bool read_word(void *context, uint64_t address, uint64_t *value)
{
    struct copied_thread *thread = context;
    const struct thread_copy *copy = thread->copy;
    uint64_t offset = address - copy->registers.values[own_machine()->stack_register];
    uint64_t chunk_address = address - address % CHUNK_BYTES;

    if (offset < copy->stack_size && copy->stack_size - offset >= sizeof *value) {
        memcpy(value, copy->stack + offset, sizeof *value);
        return true;
    }
    if (address % sizeof *value != 0 || chunk_address == 0)
        return false;
    if (thread->chunk_address != chunk_address) {
        thread->chunk_address = 0;
        if (!read_memory(thread, chunk_address, thread->chunk, CHUNK_BYTES) ||
            !thread->process->is_in_run(thread->process->context))
            return false;
        thread->chunk_address = chunk_address;
    }
    memcpy(value, thread->chunk + address % CHUNK_BYTES, sizeof *value);
    return true;
}

static struct code_place locate(void *context, uint64_t address)
{
    const struct copied_thread *thread = context;
    const struct code_range *range = code_map_find(thread->process->map, address);

    if (range == NULL || range->file == NULL)
        return (struct code_place){.is_code = range != NULL};
    return (struct code_place){true, range->file->elf, range->bias};
}

void unwind_copy(const struct thread_copy *copy, const struct sampled_process *process,
                 struct stack_sample *sample)
{
    struct copied_thread thread = {.copy = copy, .process = process};
    struct stack stack = {0};

    unwind(&(struct unwind_source){own_machine(), read_word, locate, read_memory, &thread},
           copy->registers, 0, &stack);
    sample->taken_ns = copy->taken_ns;
    sample->is_whole = stack.is_whole;
    sample->frames.count = 0;
    for (size_t i = 0; i < stack.frames.count; i++) {
        uint64_t address = stack.frames.items[i].address;
        const struct code_range *range = code_map_find(process->map, address);
        size_t count = sample->frames.count;

        if (range == NULL)
            break;
        /* Frames of generated code cannot be told apart, so one stands for a row of them. */
        if (range->file != NULL || count == 0 || sample->frames.items[count - 1].file != NULL)
            *LIST_ADD(sample->frames) = (struct sampled_frame){range->file, address - range->bias};
    }
    free(stack.frames.items);
}
