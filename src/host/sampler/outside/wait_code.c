#include "host/sampler/outside/wait_code.h"

#include "format/monotonic.h"
#include "host/sampler/outside/threads.h"
#include "host/symbols/code_paths.h"

#include <stdlib.h>

/* A loop's wait is a few calls below it. */
#define CALLS_MAX 3u
#define INSTRUCTIONS_MAX 60000u
#define FUNCTION_INSTRUCTIONS_MAX 4000u

/* A search that is not urgent gets a slice of time in each period. */
#define SLICE_NS 3000000u
#define PERIOD_NS 30000000u

/* The cache starts afresh at this size. */
#define FACTS_MAX 200000u
#define NAMES_MAX 32u

/* The x86-64 opcodes that load a constant into a system call's number, and a function's argument.
 */
#define LOAD_NUMBER 0xb8u
#define LOAD_ARGUMENT 0xbfu
#define BYTES_TO_SYSTEM_CALL 24u

/* These libraries wait through a pointer. Their functions are on the stack of every handler. */
static const struct {
    const char *function;
    unsigned kind;
} libraries[] = {{"g_main_context_dispatch", KYMO_POLL},
                 {"uv_run", KYMO_EPOLL},
                 {"ev_run", KYMO_EPOLL},
                 {"event_base_loop", KYMO_EPOLL}};

/* What the cache knows of an address. Those from FACT_FUNCTION on are by the calls that are left.
 */
enum fact {
    /* For address 0: the file's names have been looked up. */
    FACT_HAS_NAMES,
    FACT_LIBRARY_KIND,
    FACT_CALL_OF_NAME,
    FACT_INSTRUCTIONS_SPENT,
    /* These give a position among the waits. */
    FACT_PLACE,
    FACT_FUNCTION
};

struct wait_cache {
    struct id_map facts;
    /* The first is no wait. */
    LIST(struct found_wait) waits;
    uint64_t slice_ns;
};

struct wait_search {
    struct wait_cache *cache;
    struct unwind_source source;
    uint64_t file_hash;
    bool is_for_sets;
    uint32_t spent;
    uint64_t deadline_ns;
    bool is_late;
};

static const struct found_wait no_wait = {.kind = OTHER_CALL};

struct wait_cache *wait_cache_open(void)
{
    struct wait_cache *cache = allocate(1, sizeof *cache);

    *LIST_ADD(cache->waits) = no_wait;
    return cache;
}

void wait_cache_close(struct wait_cache *cache)
{
    if (cache == NULL)
        return;
    id_map_free(&cache->facts);
    free(cache->waits.items);
    free(cache);
}

static uint64_t key_of(const struct wait_search *search, uint32_t fact, uint64_t address)
{
    return search->file_hash +
           (address << 8 | fact << 1 | (fact >= FACT_INSTRUCTIONS_SPENT && search->is_for_sets));
}

static uint32_t recall(const struct wait_search *search, uint32_t fact, uint64_t address)
{
    return id_map_get(&search->cache->facts, key_of(search, fact, address));
}

static void remember(struct wait_search *search, uint32_t fact, uint64_t address, size_t value)
{
    id_map_put(&search->cache->facts, key_of(search, fact, address), value);
}

/* A result that was cut short is not kept. */
static struct found_wait remember_wait(struct wait_search *search, uint32_t fact, uint64_t address,
                                       struct found_wait wait)
{
    if (search->is_late)
        return (struct found_wait){OTHER_CALL, .is_unfinished = true};
    remember(search, fact, address, wait.kind != OTHER_CALL ? search->cache->waits.count : 0);
    if (wait.kind != OTHER_CALL)
        *LIST_ADD(search->cache->waits) = wait;
    return wait;
}

static void look_up_names(struct wait_search *search)
{
    const char *names[NAMES_MAX];
    struct elf_symbol symbols[NAMES_MAX] = {{0}};
    size_t count = 0;

    for (; count < COUNT_OF(libraries); count++)
        names[count] = libraries[count].function;
    while ((names[count] = wait_function(count - COUNT_OF(libraries))) != NULL)
        count++;
    elf_file_symbols(search->source.context, names, count, symbols);
    for (size_t i = 0; i < count; i++) {
        bool is_library = i < COUNT_OF(libraries);

        if (symbols[i].address != 0)
            remember(search, is_library ? FACT_LIBRARY_KIND : FACT_CALL_OF_NAME, symbols[i].address,
                     is_library ? libraries[i].kind : (size_t)call_of_function(names[i]));
    }
    remember(search, FACT_HAS_NAMES, 0, 0);
}

static struct wait_search begin_search(struct wait_cache *cache, const struct code_file *file)
{
    struct wait_search search = {cache, source_of_file(file->elf),
                                 .file_hash =
                                     hash_bytes(0, &file->identity, sizeof file->identity)};

    if (cache->facts.count > FACTS_MAX) {
        id_map_free(&cache->facts);
        cache->waits.count = 1;
    }
    if (recall(&search, FACT_HAS_NAMES, 0) == NO_INDEX)
        look_up_names(&search);
    return search;
}

unsigned wait_of_library(struct wait_cache *cache, const struct code_file *file, uint64_t place)
{
    struct wait_search search = begin_search(cache, file);
    uint32_t kind = recall(&search, FACT_LIBRARY_KIND, function_at(&search.source, place));

    return kind != NO_INDEX ? kind : OTHER_CALL;
}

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

static struct found_wait wait_of_function(struct wait_search *search, uint64_t start,
                                          uint32_t calls);

/* The wait that an instruction makes or calls. */
/* NOLINTNEXTLINE(misc-no-recursion): CALLS_MAX bounds it. */
static struct found_wait wait_of_instruction(struct wait_search *search, uint64_t address,
                                             struct instruction step, uint32_t calls)
{
    struct elf_file *file = search->source.context;
    bool leaves = step.flow == FLOW_CALL || step.flow == FLOW_JUMP;
    uint64_t load_bytes = search->source.machine->link_register != 0 ? 4 : 5;
    uint32_t named = leaves ? recall(search, FACT_CALL_OF_NAME, step.target) : NO_INDEX;
    long call = named != NO_INDEX ? (long)named
                : leaves && step.pointer != 0
                    ? call_of_function(elf_file_import_at(file, step.pointer))
                : !leaves && step.next - address == load_bytes ? loaded_call(search, address)
                                                               : NO_CALL;
    unsigned kind = kind_of_call(call);

    if (kind <= KYMO_SELECT && (kind <= KYMO_RING) == search->is_for_sets)
        return (struct found_wait){kind, {address}, .count = !leaves};
    if (!leaves || step.target == 0 || calls == 0 ||
        (step.flow == FLOW_JUMP &&
         function_at(&search->source, step.target) == function_at(&search->source, address)))
        return no_wait;
    return wait_of_function(search, step.target, calls - 1);
}

/* NOLINTNEXTLINE(misc-no-recursion): CALLS_MAX bounds it. */
static struct found_wait wait_of_function(struct wait_search *search, uint64_t start,
                                          uint32_t calls)
{
    uint32_t known = recall(search, FACT_FUNCTION + calls, start);
    struct found_wait wait = no_wait;

    if (known != NO_INDEX)
        return search->cache->waits.items[known];

    uint64_t function = function_at(&search->source, start);
    uint64_t furthest = start;

    search->is_late |= monotonic_ns() > search->deadline_ns;
    for (uint64_t address = start, count = 0;
         !search->is_late && count < FUNCTION_INSTRUCTIONS_MAX &&
         function_at(&search->source, address) == function;
         count++) {
        /* What is known so far holds for this search, and is no fact about the function. */
        if (search->spent++ >= INSTRUCTIONS_MAX)
            return wait;

        struct instruction step = decode_instruction(&search->source, address);
        struct found_wait found = wait_of_instruction(search, address, step, calls);

        wait.kind = found.kind != OTHER_CALL ? found.kind : wait.kind;
        for (size_t i = 0; i < found.count && wait.count < COUNT_OF(wait.loads); i++)
            wait.loads[wait.count++] = found.loads[i];
        furthest = step.flow == FLOW_BRANCH && step.target > furthest ? step.target : furthest;
        if (step.flow == FLOW_END ||
            ((step.flow == FLOW_JUMP || step.flow == FLOW_RETURN) && step.next > furthest))
            break;
        address = step.next;
    }
    return remember_wait(search, FACT_FUNCTION + calls, start, wait);
}

/* A wait in the place's function that can lead to the place. */
static struct found_wait search_function(struct wait_search *search, uint64_t place)
{
    uint64_t function = function_at(&search->source, place);
    uint64_t address = function;

    for (size_t count = 0; function != 0 && !search->is_late && count < FUNCTION_INSTRUCTIONS_MAX &&
                           function_at(&search->source, address) == function;
         count++) {
        struct instruction step = decode_instruction(&search->source, address);
        struct found_wait wait = wait_of_instruction(search, address, step, CALLS_MAX);

        if (wait.kind != OTHER_CALL && can_reach(search->source.context, step.next, place, 0))
            return wait;
        address = step.next > address ? step.next : address + 1;
    }
    return no_wait;
}

struct found_wait find_wait_before(struct wait_cache *cache, const struct code_file *file,
                                   uint64_t place, bool is_for_sets, bool is_urgent)
{
    struct wait_search search = begin_search(cache, file);
    uint64_t now_ns = monotonic_ns();

    search.is_for_sets = is_for_sets;

    uint32_t known = recall(&search, FACT_PLACE, place);
    uint32_t spent = recall(&search, FACT_INSTRUCTIONS_SPENT, place);

    if (known != NO_INDEX)
        return cache->waits.items[known];
    cache->slice_ns = now_ns - cache->slice_ns > PERIOD_NS ? now_ns : cache->slice_ns;
    search.deadline_ns = is_urgent ? UINT64_MAX : cache->slice_ns + SLICE_NS;
    search.is_late = now_ns > search.deadline_ns;
    search.spent = spent != NO_INDEX ? spent : 0;

    struct found_wait wait = search_function(&search, place);

    remember(&search, FACT_INSTRUCTIONS_SPENT, place, search.spent);
    return remember_wait(&search, FACT_PLACE, place, wait);
}
