#include "fiber/stacks.h"

#include "fiber/figures.h"
#include "fiber/spinlock.h"

#include <errno.h>
#include <sys/mman.h>

#if defined(KYMO_FOUND_VALGRIND) && __has_include(<valgrind/valgrind.h>)
#include <valgrind/valgrind.h>
#else
#define VALGRIND_STACK_REGISTER(start, end) 0u
#define VALGRIND_STACK_DEREGISTER(id) ((void)(id))
#endif

/* Arenas with room are kept by their size of stack, hashed to one of these. */
#define SIZE_LISTS 61u

/*
 * No system call is made under the pool's lock. The region has one set of figures for all groups,
 * so every spawn and end must take it. All that they change is in the first cache line.
 */
static struct {
    _Alignas(2 * CACHE_LINE) spinlock lock;
    bool refuses;
    /*
     * The version in the region. A new region gets it from kymo_share_pool, before any reader
     * looks.
     */
    uint32_t version;
    uint64_t instances;
    uint64_t live_stacks;
    uint64_t live_usable_bytes;
    uint64_t shared_stacks;
    _Alignas(2 * CACHE_LINE) uint64_t active_arenas;
    uint64_t reserved_bytes;
    uint64_t arena_mappings;
    uint64_t arena_unmappings;
    uint64_t discarded_stacks;
    struct list with_room[SIZE_LISTS];
} pool;

HOT struct kymo_stack_pool_snapshot figures_now(void)
{
    return (struct kymo_stack_pool_snapshot){.active_arenas = pool.active_arenas,
                                             .live_stacks = pool.live_stacks,
                                             .live_usable_bytes = pool.live_usable_bytes,
                                             .reserved_bytes = pool.reserved_bytes,
                                             .arena_mappings = pool.arena_mappings,
                                             .arena_unmappings = pool.arena_unmappings,
                                             .shared_stacks = pool.shared_stacks,
                                             .discarded_stacks = pool.discarded_stacks};
}

static struct list *list_for(size_t stack_size)
{
    return &pool.with_room[stack_size % SIZE_LISTS];
}

static void unlock_pool(void)
{
    struct kymo_fiber_figures *shared = kymo_shared_figures();
    uint32_t version = pool.version = kymo_next_version(&pool.version);
    uint64_t *copy = (uint64_t *)&shared->pool_copies[version % 2];
    const struct kymo_stack_pool_snapshot figures = figures_now();

#pragma GCC unroll 8
    for (size_t i = 0; i < sizeof figures / sizeof *copy; i++)
        kymo_store(&copy[i], ((const uint64_t *)&figures)[i]);
    /* Partner: kymo_read_committed. */
    kymo_store_release(&shared->pool_version, version);
    spin_unlock(&pool.lock);
}

static void add_arena(struct arena *arena)
{
    pool.active_arenas++;
    pool.reserved_bytes += arena->size;
    list_append(list_for(arena->stack_size), &arena->link);
}

static void free_place(struct arena *arena, unsigned index, bool was_discarded)
{
    size_t size = arena->size;

    spin_lock(&pool.lock);
    pool.discarded_stacks += was_discarded;
    if (arena->free == 0)
        list_append(list_for(arena->stack_size), &arena->link);
    arena->free |= UINT64_C(1) << index;

    bool is_empty = arena->free == arena->all;

    if (is_empty)
        list_remove(list_for(arena->stack_size), &arena->link);
    unlock_pool();
    if (!is_empty)
        return;

    bool is_unmapped = kymo_unmap_arena(arena);

    spin_lock(&pool.lock);
    pool.active_arenas--;
    pool.reserved_bytes -= size;
    pool.arena_unmappings += is_unmapped;
    if (!is_unmapped)
        add_arena(arena);
    unlock_pool();
}

static void release_stack(const struct stack *stack)
{
    VALGRIND_STACK_DEREGISTER(stack->valgrind_id);
    free_place(
        stack->arena,
        (unsigned)((size_t)(stack->bottom - stack->arena->start) / (stack->size + GUARD_SIZE)),
        madvise(stack->bottom, stack->size, MADV_DONTNEED) == 0);
}

static struct arena *find_arena(size_t stack_size)
{
    for (struct link *link = list_for(stack_size)->first; link != NULL; link = link->next) {
        if (OWNER_OF(link, struct arena, link)->stack_size == stack_size)
            return OWNER_OF(link, struct arena, link);
    }
    return NULL;
}

/* Returns whether its arena was there before, or -ENOMEM. */
static int place_stack(size_t size, struct stack *stack)
{
    spin_lock(&pool.lock);

    struct arena *arena = find_arena(size);
    bool is_shared = arena != NULL;

    if (!is_shared) {
        spin_unlock(&pool.lock);
        if ((arena = kymo_map_arena(size)) == NULL)
            return -ENOMEM;
        spin_lock(&pool.lock);
        pool.arena_mappings++;
        add_arena(arena);
    }

    unsigned index = (unsigned)__builtin_ctzll(arena->free);

    arena->free &= arena->free - 1;
    if (arena->free == 0)
        list_remove(list_for(size), &arena->link);
    unlock_pool();
    if (!kymo_guard_stack(arena, index)) {
        free_place(arena, index, false);
        return -ENOMEM;
    }
    *stack = (struct stack){arena, arena_stack(arena, index), size, 0};
    stack->valgrind_id = VALGRIND_STACK_REGISTER(stack->bottom, stack->bottom + size);
    return is_shared;
}

static bool take_warm(struct warm_stacks *warm, size_t size, struct stack *stack)
{
    for (unsigned i = warm != NULL ? warm->count : 0; i-- > 0;) {
        if (warm->stacks[i].size == size) {
            *stack = warm->stacks[i];
            warm->stacks[i] = warm->stacks[--warm->count];
            return true;
        }
    }
    return false;
}

int kymo_take_stack(struct warm_stacks *warm, size_t size, struct stack *stack, uint64_t *instance)
{
    int is_shared = take_warm(warm, size, stack) ? true : place_stack(size, stack);

    if (is_shared < 0)
        return is_shared;
    spin_lock(&pool.lock);

    bool refuses = pool.refuses;

    if (!refuses) {
        pool.live_stacks++;
        pool.live_usable_bytes += size;
        pool.shared_stacks += (unsigned)is_shared;
        *instance = ++pool.instances;
    }
    unlock_pool();
    if (refuses)
        release_stack(stack);
    return refuses ? -ESHUTDOWN : 0;
}

void kymo_retire_stack(struct warm_stacks *warm, const struct stack *stack)
{
    if (warm->count == WARM_STACKS) {
        /* The first is the oldest, or nearly. */
        release_stack(&warm->stacks[0]);
        __builtin_memmove(warm->stacks, warm->stacks + 1, --warm->count * sizeof *stack);
    }
    warm->stacks[warm->count++] = *stack;
    spin_lock(&pool.lock);
    pool.live_stacks--;
    pool.live_usable_bytes -= stack->size;
    unlock_pool();
}

void kymo_release_warm_stacks(struct warm_stacks *warm)
{
    while (warm->count > 0)
        release_stack(&warm->stacks[--warm->count]);
}

uint64_t kymo_refuse_stacks(bool refuses)
{
    spin_lock(&pool.lock);

    uint64_t live = pool.live_stacks;

    pool.refuses = refuses;
    spin_unlock(&pool.lock);
    return live;
}

struct kymo_stack_pool_snapshot kymo_pool_figures(void)
{
    spin_lock(&pool.lock);

    struct kymo_stack_pool_snapshot figures = figures_now();

    spin_unlock(&pool.lock);
    return figures;
}

void kymo_share_pool(void)
{
    spin_lock(&pool.lock);
    unlock_pool();
}
