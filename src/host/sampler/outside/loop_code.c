/*
 * Tells from a thread's stack whether it is inside a loop: one of its functions makes a wait, and
 * comes from there to the call that it is in now. Start-up code comes before the wait instead.
 */
#include "host/sampler/outside/threads.h"

#include "format/monotonic.h"
#include "host/symbols/code_paths.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <sys/syscall.h>

#define MAP_AGE_NS UINT64_C(500000000)

/* A loop is among a thread's outer frames, and its wait is a few calls below. */
#define FRAMES_SEARCHED 10u
#define CALLS_MAX 3u
#define INSTRUCTIONS_MAX 60000u
#define FUNCTION_INSTRUCTIONS_MAX 4000u

/* The x86-64 opcodes that load a constant into a system call's number, and a function's argument.
 */
#define LOAD_NUMBER 0xb8u
#define LOAD_ARGUMENT 0xbfu
#define BYTES_TO_SYSTEM_CALL 24u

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

void add_wait_functions(struct observer *observer, unsigned kind, struct wait_points *points)
{
    struct code_map *map = &observer->process->map;
    const struct code_range *library = NULL;

    /* The C library has them, or else the program, which comes first. */
    for (size_t i = 0; i < map->maps.list.count; i++) {
        const struct mapping *mapping = &map->maps.list.items[i];

        if (mapping->rights[2] == 'x' && mapping->inode != 0 &&
            (library == NULL ||
             fnmatch("@(libc.so*|libc-2.*|ld-musl*)", basename(mapping->path), FNM_EXTMATCH) == 0))
            library = code_map_find(map, mapping->start);
    }
    for (size_t i = 0; kind != KYMO_RING && library != NULL && library->file != NULL &&
                       library->file->elf != NULL && wait_function(i) != NULL;
         i++) {
        long call = call_of_function(wait_function(i));
        uint64_t address = kind_of_call(call) == kind && wait_function(i)[0] != '_'
                               ? elf_file_symbol(library->file->elf, wait_function(i)).address
                               : 0;

        if (address != 0)
            add_wait_point(points, address + library->bias, call);
    }
}

struct wait_search {
    struct unwind_source source;
    /* Only waits for a kernel's set are looked for, or else only those for a list. */
    bool is_for_sets;
    size_t budget;
    /* The kind of wait that each function leads to. */
    struct id_map functions;
    /* The system call of each function of the file that has a wait's name. */
    struct id_map named;
    struct wait_points *points;
    uint64_t bias;
};

/* The wait whose number the instruction loads, as in a program that has no symbols; or NO_CALL. */
static long loaded_call(const struct wait_search *search, uint64_t address)
{
    uint8_t code[5 + BYTES_TO_SYSTEM_CALL] = {0};
    uint32_t number;

    elf_file_read(search->source.context, address, code, sizeof code);
    if (search->source.machine->link_register != 0) {
        memcpy(&number, code, sizeof number);
        return loads_call_number(number) ? (long)(number >> 5 & UINT16_MAX) : NO_CALL;
    }
    memcpy(&number, code + 1, sizeof number);
    return (code[0] == LOAD_NUMBER && memmem(code + 5, sizeof code - 5, "\x0f\x05", 2) != NULL) ||
                   (code[0] == LOAD_ARGUMENT && kind_of_call(number) <= KYMO_RING)
               ? (long)number
               : NO_CALL;
}

static unsigned wait_of_function(struct wait_search *search, uint64_t start, uint32_t calls);

/* The kind of wait that an instruction makes or calls, or OTHER_CALL. */
/* NOLINTNEXTLINE(misc-no-recursion): CALLS_MAX bounds it. */
static unsigned wait_of_instruction(struct wait_search *search, uint64_t address,
                                    struct instruction step, uint32_t calls)
{
    struct elf_file *file = search->source.context;
    bool leaves = step.flow == FLOW_CALL || step.flow == FLOW_JUMP;
    uint64_t load_bytes = search->source.machine->link_register != 0 ? 4 : 5;
    uint32_t named = leaves ? id_map_get(&search->named, step.target) : NO_INDEX;
    long call = named != NO_INDEX ? (long)named
                : leaves && step.pointer != 0
                    ? call_of_function(elf_file_import_at(file, step.pointer))
                : !leaves && step.next - address == load_bytes ? loaded_call(search, address)
                                                               : NO_CALL;
    unsigned kind = kind_of_call(call);

    if (kind <= KYMO_SELECT && (kind <= KYMO_RING) == search->is_for_sets) {
        if (!leaves)
            add_wait_point(search->points, address + search->bias, AT_NUMBER);
        return kind;
    }
    if (!leaves || step.target == 0 || calls == 0 ||
        (step.flow == FLOW_JUMP &&
         function_at(&search->source, step.target) == function_at(&search->source, address)))
        return OTHER_CALL;
    return wait_of_function(search, step.target, calls - 1);
}

/* NOLINTNEXTLINE(misc-no-recursion): CALLS_MAX bounds it. */
static unsigned wait_of_function(struct wait_search *search, uint64_t start, uint32_t calls)
{
    uint32_t kind = id_map_get(&search->functions, start * (CALLS_MAX + 1) + calls);
    uint64_t function = function_at(&search->source, start);
    uint64_t furthest = start;

    if (kind != NO_INDEX)
        return kind;
    kind = OTHER_CALL;
    for (uint64_t address = start, count = 0;
         search->budget > 0 && count < FUNCTION_INSTRUCTIONS_MAX &&
         function_at(&search->source, address) == function;
         search->budget--, count++) {
        struct instruction step = decode_instruction(&search->source, address);
        unsigned found = wait_of_instruction(search, address, step, calls);

        kind = found != OTHER_CALL ? found : kind;
        furthest = step.flow == FLOW_BRANCH && step.target > furthest ? step.target : furthest;
        if (step.flow == FLOW_END ||
            ((step.flow == FLOW_JUMP || step.flow == FLOW_RETURN) && step.next > furthest))
            break;
        address = step.next;
    }
    id_map_put(&search->functions, start * (CALLS_MAX + 1) + calls, kind);
    return kind;
}

/* The kind of a wait in the frame's function that can lead to its place, or OTHER_CALL. */
static unsigned wait_before(struct wait_search *search, uint64_t place)
{
    uint64_t function = function_at(&search->source, place);
    uint64_t address = function;

    for (size_t count = 0;
         function != 0 && search->budget > 0 && count < FUNCTION_INSTRUCTIONS_MAX &&
         function_at(&search->source, address) == function;
         count++) {
        struct instruction step = decode_instruction(&search->source, address);
        size_t point_count = search->points->count;
        unsigned kind = wait_of_instruction(search, address, step, CALLS_MAX);

        if (kind != OTHER_CALL && can_reach(search->source.context, step.next, place, 0))
            return kind;
        search->points->count = point_count;
        address = step.next > address ? step.next : address + 1;
    }
    return OTHER_CALL;
}

/* These libraries wait through a pointer. Their functions are on the stack of every handler. */
static unsigned wait_of_library(const char *function)
{
    if (function == NULL)
        return OTHER_CALL;
    if (strcmp(function, "g_main_context_dispatch") == 0)
        return KYMO_POLL;
    return fnmatch("@(uv_run|ev_run|event_base_loop)", function, FNM_EXTMATCH) == 0 ? KYMO_EPOLL
                                                                                    : OTHER_CALL;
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

static unsigned search_frames(struct observer *observer, const struct raw_frames *frames,
                              struct wait_points *points)
{
    unsigned kind = OTHER_CALL;

    for (size_t i = frames->list.count, searched = 0;
         i-- > 0 && searched < FRAMES_SEARCHED && kind == OTHER_CALL;) {
        const struct raw_frame *frame = &frames->list.items[i];
        const struct code_range *range = range_of(&observer->process->map, frame->module);

        searched += range != NULL;
        if (range == NULL || id_map_get(&observer->places, frame->offset + range->bias) != NO_INDEX)
            continue;

        struct wait_search search = {source_of_file(range->file->elf), observer->sets.count != 0,
                                     INSTRUCTIONS_MAX, .points = points, .bias = range->bias};

        for (size_t j = 0; wait_function(j) != NULL; j++) {
            uint64_t address = elf_file_symbol(range->file->elf, wait_function(j)).address;

            if (address != 0)
                id_map_put(&search.named, address, (uint32_t)call_of_function(wait_function(j)));
        }
        kind = wait_before(&search, frame->offset);
        id_map_free(&search.named);
        if (kind == OTHER_CALL && i != 0)
            id_map_put(&observer->places, frame->offset + range->bias, 0);
        id_map_free(&search.functions);
    }
    return kind;
}

struct loop_signs find_loop_signs(struct observer *observer, struct observed_thread *thread)
{
    struct loop_signs signs = {.kind = OTHER_CALL};

    refresh_code_map(observer, thread->id);

    struct raw_frames frames =
        sample_awaited_thread(observer->process, memory_of(observer), thread->id);

    for (size_t i = 0; i < frames.list.count; i++) {
        const struct raw_frame *frame = &frames.list.items[i];
        const struct code_range *range = range_of(&observer->process->map, frame->module);
        unsigned kind = wait_of_library(
            range != NULL ? elf_file_find_function(range->file->elf, frame->offset, &(uint64_t){0})
                          : NULL);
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
        signs.kind = search_frames(observer, &frames, &thread->points);
    raw_frames_free(&frames);
    return signs;
}
