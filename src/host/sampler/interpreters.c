/* Finds a process's interpreter, and weaves its frames into a sample's native ones. */
#include "host/sampler/stall_sampler.h"

#include "host/proc/processes.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define TEST_VARIABLE "PYTEST_CURRENT_TEST="
#define VARIABLES_MAX 4096u

static void probe_file(struct code_file *file)
{
    if (file->is_probed || file->elf == NULL)
        return;
    file->is_probed = true;
    file->is_v8 = find_v8(file->elf, &file->v8);
    file->is_python = !file->is_v8 && find_python(file->elf, &file->python);
    file->environment = elf_file_export(file->elf, "__environ").address;
}

/* Only the program, which comes first, and libraries with these names are opened for it. */
static bool may_be_of_interest(const struct mapping *mapping, bool is_first)
{
    return is_first || fnmatch("@(libpython*|libnode*|libc.so*|ld-musl*)", basename(mapping->path),
                               FNM_EXTMATCH) == 0;
}

void find_interpreter(struct sampled_process *process, struct remote_memory *memory)
{
    struct code_map *map = &process->map;
    bool is_first = true;

    for (size_t i = 0; i < map->maps.list.count; i++) {
        const struct mapping *mapping = &map->maps.list.items[i];

        /* V8 maps part of its code a second time, away from the rest of the file. */
        if (mapping->rights[2] != 'x' || mapping->inode == 0 ||
            (mapping->offset != 0 && (i == 0 || mapping[-1].inode != mapping->inode)))
            continue;

        const struct code_range *range =
            may_be_of_interest(mapping, is_first) ? code_map_find(map, mapping->start) : NULL;
        struct code_file *file = range != NULL ? range->file : NULL;

        is_first = false;
        if (file == NULL)
            continue;
        probe_file(file);
        /* The program's copy of this variable hides the C library's. */
        if (process->environment == 0 && file->environment != 0)
            process->environment = file->environment + range->bias;
        if (process->interpreter != NULL || !(file->is_python || file->is_v8))
            continue;
        process->interpreter = file;
        process->python = file->is_python ? python_open(file->python, range->bias, memory) : NULL;
        process->v8 = file->is_v8 && file->v8.is_known ? v8_open(&file->v8, range->bias) : NULL;
    }
}

char *find_running_test(struct sampled_process *process, struct remote_memory *memory)
{
    uint64_t list = process->python != NULL ? remote_word(memory, process->environment) : 0;
    char start[sizeof TEST_VARIABLE - 1];

    for (uint64_t i = 0, entry; i < VARIABLES_MAX && (entry = remote_word(memory, list + 8 * i));
         i++) {
        remote_read(memory, entry, start, sizeof start);
        if (memcmp(start, TEST_VARIABLE, sizeof start) != 0)
            continue;

        char *test = remote_text(memory, entry + sizeof start, KYMO_NAME_MAX);
        char *phase = strrchr(test, ' ');

        if (phase != NULL && strcmp(phase, " (call)") == 0)
            *phase = '\0';
        return test;
    }
    return NULL;
}

void close_interpreter(struct sampled_process *process)
{
    python_close(process->python);
    v8_close(process->v8);
    perf_map_free(&process->perf_map);
}

/* The flags that a native frame gains from being among script frames. */
static uint32_t flags_among_scripts(const struct sampled_process *process,
                                    const struct code_file *file, bool is_outermost)
{
    return file == NULL || file == process->interpreter || is_outermost
               ? FRAME_IS_RUNTIME
               : flags_of_path(file->module->path, LANGUAGE_NATIVE);
}

static void add_native(struct sampled_process *process, const struct code_range *range,
                       uint64_t address, struct raw_frame frame, struct raw_frames *frames)
{
    bool is_generated = range->file == NULL || range->file->elf == NULL;

    if (is_generated && process->interpreter == NULL) {
        if (process->perf_map_ns != process->map.read_ns)
            perf_map_update(&process->perf_map, process->map.reader);
        process->perf_map_ns = process->map.read_ns;
        frame.named = frame_retain(perf_map_frame(&process->perf_map, address));
    }
    frame.module = range->file != NULL ? range->file->module : NULL;
    frame.offset = address - range->bias;

    const struct raw_frame *last =
        frames->list.count != 0 ? &frames->list.items[frames->list.count - 1] : NULL;

    /* Frames of generated code with no names cannot be told apart, so one stands for a row of them.
     */
    if (frame.module != NULL || frame.named != NULL || last == NULL ||
        (last->module != NULL && last->named == NULL))
        *LIST_ADD(frames->list) = frame;
}

void weave_frames(struct sampled_process *process, const struct backtrace *native,
                  const script_frames *scripts, bool begins_with_function,
                  struct raw_frames *frames)
{
    size_t woven = 0;

    frames->flags |= native->is_whole || scripts->count != 0 ? 0 : STACK_IS_TRUNCATED;
    for (size_t i = 0; i < native->frames.count; i++) {
        const struct native_frame *frame = &native->frames.items[i];
        const struct code_range *range = code_map_find(&process->map, frame->address);
        uint64_t end = i + 1 < native->frames.count ? frame[1].stack_pointer : frame->stack_pointer;

        while (woven < scripts->count && scripts->items[woven].stack_address < end)
            LIST_ADD(frames->list)->named = frame_retain(scripts->items[woven++].frame);
        if (range == NULL && scripts->count == 0)
            break;
        if (range == NULL)
            continue;

        bool is_interpreter = scripts->count != 0 && range->file == process->interpreter;
        struct raw_frame raw = {
            .kind = is_interpreter                   ? ADDRESS_IN_SYMBOL
                    : begins_with_function && i == 0 ? ADDRESS_IN_FUNCTION
                                                     : ADDRESS_OF_PLACE,
            .flags = scripts->count != 0
                         ? flags_among_scripts(process, range->file, woven == scripts->count)
                         : 0};

        add_native(process, range, frame->address, raw, frames);
    }
    while (woven < scripts->count)
        LIST_ADD(frames->list)->named = frame_retain(scripts->items[woven++].frame);
}
