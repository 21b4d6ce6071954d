/* libkymo-agent-heap.so: allocations and frees, passed on to whichever allocator comes next. */
#include "agent/events/counts.h"

/* One call may make another, as glibc's reallocarray does. Only the outermost counts. */
static PER_THREAD volatile unsigned depth;

__attribute__((constructor)) static void start(void)
{
    share_counts(KYMO_HEAP_EVENTS);
}

static void note_free(void *memory)
{
    if (memory == NULL || depth != 1)
        return;
    add_count(KYMO_FREES, 1);
    RECORD({KYMO_EVENT_HEAP_FREE, (uintptr_t)memory});
}

static void *leave(void *memory, size_t size)
{
    if (memory != NULL && depth == 1) {
        add_count(KYMO_ALLOCATIONS, 1);
        add_count(KYMO_ALLOCATED_BYTES, size);
        RECORD({KYMO_EVENT_HEAP_ALLOC, (uintptr_t)memory}, {KYMO_EVENT_LENGTH, size});
    }
    depth--;
    return memory;
}

/*
 * A resize counts as a free and an allocation, even in place. A size of 0 only frees, and a failure
 * counts as neither.
 */
static void *leave_resized(void *old, void *memory, size_t size)
{
    if (memory != NULL || size == 0)
        note_free(old);
    return leave(memory, size);
}

INTERPOSE(void *, malloc, size_t size)
{
    depth++;
    return leave(NEXT(malloc)(size), size);
}

INTERPOSE(void *, calloc, size_t count, size_t size)
{
    depth++;
    return leave(NEXT(calloc)(count, size), count * size);
}

INTERPOSE(void *, aligned_alloc, size_t alignment, size_t size)
{
    depth++;
    return leave(NEXT(aligned_alloc)(alignment, size), size);
}

INTERPOSE(void *, memalign, size_t alignment, size_t size)
{
    depth++;
    return leave(NEXT(memalign)(alignment, size), size);
}

INTERPOSE(void *, valloc, size_t size)
{
    depth++;
    return leave(NEXT(valloc)(size), size);
}

INTERPOSE(void *, pvalloc, size_t size)
{
    depth++;
    return leave(NEXT(pvalloc)(size), size);
}

INTERPOSE(int, posix_memalign, void **memory, size_t alignment, size_t size)
{
    depth++;

    int result = NEXT(posix_memalign)(memory, alignment, size);

    leave(result == 0 ? *memory : NULL, size);
    return result;
}

INTERPOSE(void *, realloc, void *old, size_t size)
{
    depth++;
    return leave_resized(old, NEXT(realloc)(old, size), size);
}

INTERPOSE(void *, reallocarray, void *old, size_t count, size_t size)
{
    size_t total;

    if (__builtin_mul_overflow(count, size, &total))
        total = SIZE_MAX;
    depth++;
    return leave_resized(old, NEXT(reallocarray)(old, count, size), total);
}

INTERPOSE(void, free, void *memory)
{
    depth++;
    /* The free is recorded first, since another thread may be given the same address at once. */
    note_free(memory);
    NEXT(free)(memory);
    depth--;
}
