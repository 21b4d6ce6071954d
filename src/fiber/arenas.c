#include "fiber/arenas.h"

#include "format/shared_memory.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* From Linux 6.13, and so missing from most headers. */
#define ADVICE_GUARD_INSTALL 102

#define ARENA_BYTES ((size_t)16 << 20)

enum support {
    NOT_YET_KNOWN,
    WORKS,
    DOES_NOT_WORK
};

struct arena *kymo_map_arena(size_t stack_size)
{
    size_t fitting = ARENA_BYTES / (stack_size + GUARD_SIZE);
    size_t stacks = fitting == 0 ? 1 : fitting < ARENA_STACKS_MAX ? fitting : ARENA_STACKS_MAX;
    size_t size = GUARD_SIZE + stacks * (stack_size + GUARD_SIZE);
    char *start = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    struct arena *arena = start != MAP_FAILED ? malloc(sizeof *arena) : NULL;
    uint64_t all = (UINT64_C(1) << stacks) - 1;

    if (arena == NULL) {
        if (start != MAP_FAILED)
            munmap(start, size);
        return NULL;
    }
    /* With huge pages, one touch of a stack would cost 2 MiB. */
    madvise(start, size, MADV_NOHUGEPAGE);
    *arena = (struct arena){
        .start = start, .size = size, .stack_size = stack_size, .free = all, .all = all};
    return arena;
}

bool kymo_unmap_arena(struct arena *arena)
{
    if (munmap(arena->start, arena->size) != 0)
        return false;
    free(arena);
    return true;
}

/*
 * MADV_GUARD_INSTALL adds no mapping, where mprotect adds two. qemu-user accepts it and does
 * nothing, so the first guard is tested.
 */
static bool install_guard_marks(char *guard)
{
    static uint32_t support;

    if (kymo_load(&support) == DOES_NOT_WORK ||
        madvise(guard, GUARD_SIZE, ADVICE_GUARD_INSTALL) != 0)
        return false;
    if (kymo_load(&support) == NOT_YET_KNOWN)
        kymo_store(&support,
                   syscall(SYS_uname, guard) != 0 && errno == EFAULT ? WORKS : DOES_NOT_WORK);
    return kymo_load(&support) == WORKS;
}

bool kymo_guard_stack(struct arena *arena, unsigned index)
{
    for (unsigned side = index; side <= index + 1; side++) {
        char *guard = arena_stack(arena, side) - GUARD_SIZE;

        /* Partner: the same, for the neighbour, which may put this guard in place too. */
        if ((kymo_load_acquire(&arena->guarded) >> side & 1) != 0)
            continue;
        if (!install_guard_marks(guard) && mprotect(guard, GUARD_SIZE, PROT_NONE) != 0)
            return false;
        __atomic_fetch_or(&arena->guarded, UINT64_C(1) << side, __ATOMIC_RELEASE);
    }
    return true;
}
