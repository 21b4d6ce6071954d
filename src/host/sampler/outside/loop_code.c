/* Reads a thread's stack and its process's code, to find its loop and the way into its wait. */
#include "host/sampler/outside/threads.h"

#include "format/monotonic.h"
#include "host/sampler/outside/wait_code.h"

#include <fnmatch.h>
#include <stdlib.h>

#define MAP_AGE_NS UINT64_C(500000000)

/* A loop is among a thread's outer frames. */
#define FRAMES_SEARCHED 10u

struct remote_memory *memory_of(struct observer *observer)
{
    struct remote_memory *memory = &observer->process->sampler->memory;

    memory->file = observer->memory;
    remote_forget(memory);
    return memory;
}

void refresh_code_map(struct observer *observer, struct thread_id id)
{
    if (monotonic_ns() - observer->process->map.read_ns < MAP_AGE_NS)
        return;
    code_map_read(&observer->process->map, id);
    find_interpreter(observer->process, memory_of(observer));
}

void add_wait_point(struct wait_points *points, uint64_t address, long call)
{
    for (size_t i = 0; i < points->count; i++) {
        if (points->items[i].address == address)
            return;
    }
    if (points->count < WAIT_POINTS)
        points->items[points->count++] = (struct wait_point){address, .call = call};
}

static void add_function(struct observer *observer, const char *name, long call,
                         struct wait_points *points)
{
    struct code_map *map = &observer->process->map;
    const struct code_range *library = NULL;

    /* The C library has it, or else the program, which comes first. */
    for (size_t i = 0; i < map->maps.list.count; i++) {
        const struct mapping *mapping = &map->maps.list.items[i];

        if (mapping->rights[2] == 'x' && mapping->inode != 0 &&
            (library == NULL ||
             fnmatch("@(libc.so*|libc-2.*|ld-musl*)", basename(mapping->path), FNM_EXTMATCH) == 0))
            library = code_map_find(map, mapping->start);
    }

    uint64_t address = library != NULL && library->file != NULL && library->file->elf != NULL
                           ? elf_file_symbol(library->file->elf, name).address
                           : 0;

    if (address != 0)
        add_wait_point(points, address + library->bias, call);
}

void add_wait_functions(struct observer *observer, unsigned kind, struct wait_points *points)
{
    for (size_t i = 0; kind != KYMO_RING && wait_function(i) != NULL; i++) {
        long call = call_of_function(wait_function(i));

        if (kind_of_call(call) == kind && wait_function(i)[0] != '_')
            add_function(observer, wait_function(i), call, points);
    }
}

void add_accept_functions(struct observer *observer, struct wait_points *points)
{
    add_function(observer, "accept4", AT_ACCEPT, points);
    add_function(observer, "accept", AT_ACCEPT, points);
}

static const struct code_range *range_of(struct code_map *map, const struct module *module)
{
    for (size_t i = 0; module != NULL && i < map->maps.list.count; i++) {
        const struct code_range *range = &map->ranges[i];

        if (range->is_known && range->file != NULL && range->file->module == module)
            return range->file->elf != NULL && !range->file->is_runtime ? range : NULL;
    }
    return NULL;
}

static void search_frames(struct observer *observer, const struct raw_frames *frames,
                          bool is_urgent, struct wait_points *points, struct loop_signs *signs)
{
    struct wait_cache *cache = observer->process->sampler->waits;

    for (size_t i = frames->list.count, searched = 0; i-- > 0 && searched < FRAMES_SEARCHED &&
                                                      signs->kind == OTHER_CALL &&
                                                      !signs->is_unfinished;) {
        const struct raw_frame *frame = &frames->list.items[i];
        const struct code_range *range = range_of(&observer->process->map, frame->module);

        if (range == NULL)
            continue;
        searched++;

        struct found_wait found = find_wait_before(cache, range->file, frame->offset,
                                                   observer->sets.count != 0, is_urgent);

        signs->kind = found.kind;
        signs->is_unfinished = found.is_unfinished;
        for (size_t j = 0; j < found.count; j++)
            add_wait_point(points, found.loads[j] + range->bias, AT_NUMBER);
    }
}

struct loop_signs find_loop_signs(struct observer *observer, struct observed_thread *thread,
                                  bool is_urgent)
{
    struct loop_signs signs = {.kind = OTHER_CALL};

    refresh_code_map(observer, thread->id);

    struct raw_frames frames =
        sample_awaited_thread(observer->process, memory_of(observer), thread->id);

    for (size_t i = 0; i < frames.list.count; i++) {
        const struct raw_frame *frame = &frames.list.items[i];
        const struct code_range *range = range_of(&observer->process->map, frame->module);
        unsigned kind = range != NULL ? wait_of_library(observer->process->sampler->waits,
                                                        range->file, frame->offset)
                                      : OTHER_CALL;
        bool is_script = frame->named != NULL && frame->named->file != NULL;

        signs.has_scripts |= is_script;
        signs.is_nested |= kind == KYMO_EPOLL && signs.kind == kind && !is_script;
        if (is_script && signs.kind == OTHER_CALL &&
            fnmatch("*/asyncio/@(events|runners).py", frame->named->file, FNM_EXTMATCH) == 0)
            signs.kind = KYMO_EPOLL;
        else if (kind != OTHER_CALL)
            signs.kind = kind;
    }
    if (signs.kind == OTHER_CALL && observer->process->interpreter == NULL && !has_loop(thread))
        search_frames(observer, &frames, is_urgent, &thread->points, &signs);
    raw_frames_free(&frames);
    return signs;
}
