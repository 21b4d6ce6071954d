/* Mappings that hold stacks of one size, with a guard between each two and at both ends. */
#ifndef KYMO_FIBER_ARENAS_H
#define KYMO_FIBER_ARENAS_H

#include "fiber/list.h"

#include <stdbool.h>
#include <stdint.h>

/* More than a page, so that a frame with a large array cannot step over it. */
#define GUARD_SIZE ((size_t)64 << 10)

#define ARENA_STACKS_MAX 63u

struct arena {
    /* The link in the pool's list of arenas that have a free stack. */
    struct link link;
    char *start;
    size_t size;
    size_t stack_size;
    /* A bit for each stack that is free, and for each that there is. */
    uint64_t free;
    uint64_t all;
    /* A bit for each guard that is in place. Guard n is below stack n. */
    uint64_t guarded;
};

/* NULL without memory or mappings. */
struct arena *kymo_map_arena(size_t stack_size);

/* False if the arena must stay, since unmapping it would exceed the kernel's limit on mappings. */
bool kymo_unmap_arena(struct arena *arena);

static inline char *arena_stack(const struct arena *arena, unsigned index)
{
    return arena->start + GUARD_SIZE + index * (arena->stack_size + GUARD_SIZE);
}

/* Makes sure of the guards on both sides of a stack. False without memory or mappings. */
bool kymo_guard_stack(struct arena *arena, unsigned index);

#endif
