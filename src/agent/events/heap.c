/* libkymo-agent-heap.so: allocations and frees, passed on to whichever allocator comes next. */
#include "agent/events/counts.h"

#include <errno.h>
#include <link.h>
#include <sys/auxv.h>

/* One call may make another, as glibc's reallocarray does. Only the outermost counts. */
static PER_THREAD volatile unsigned depth;

/* The dynamic loader's code. */
static uintptr_t loader_start;
static uintptr_t loader_size;

static int find_loader(struct dl_phdr_info *module, size_t size, void *base)
{
    (void)size;
    for (unsigned i = 0; module->dlpi_addr == (uintptr_t)base && i < module->dlpi_phnum; i++) {
        if (module->dlpi_phdr[i].p_type == PT_LOAD && (module->dlpi_phdr[i].p_flags & PF_X) != 0) {
            loader_start = module->dlpi_addr + module->dlpi_phdr[i].p_vaddr;
            loader_size = module->dlpi_phdr[i].p_memsz;
        }
    }
    return 0;
}

__attribute__((constructor)) static void start(void)
{
    if (getauxval(AT_BASE) != 0)
        dl_iterate_phdr(find_loader, (void *)getauxval(AT_BASE));
    share_counts(KYMO_HEAP_EVENTS);
}

/* False inside the lookup of the allocator itself. dlsym does without memory. */
static bool enter(void)
{
    if (is_looking_up)
        return false;
    depth++;
    return true;
}

static void note_free(void *memory, uintptr_t site)
{
    if (memory == NULL || depth != 1)
        return;
    add_count(KYMO_FREES, 1);
    /*
     * The loader frees in a detached thread after its destructors. Were that the thread's first
     * event, the signal stack that the recorder then gives it would never be unmapped.
     */
    if (site - loader_start >= loader_size)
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

/* A free and an allocation, even in place. A size of 0 frees, and a failure does neither. */
static void *leave_resized(void *old, void *memory, size_t size, uintptr_t site)
{
    if (memory != NULL || size == 0)
        note_free(old, site);
    return leave(memory, size);
}

INTERPOSE(void *, malloc, size_t size)
{
    return enter() ? leave(NEXT(malloc)(size), size) : NULL;
}

INTERPOSE(void *, calloc, size_t count, size_t size)
{
    return enter() ? leave(NEXT(calloc)(count, size), count * size) : NULL;
}

INTERPOSE(void *, aligned_alloc, size_t alignment, size_t size)
{
    return enter() ? leave(NEXT(aligned_alloc)(alignment, size), size) : NULL;
}

INTERPOSE(void *, memalign, size_t alignment, size_t size)
{
    return enter() ? leave(NEXT(memalign)(alignment, size), size) : NULL;
}

INTERPOSE(void *, valloc, size_t size)
{
    return enter() ? leave(NEXT(valloc)(size), size) : NULL;
}

INTERPOSE(void *, pvalloc, size_t size)
{
    return enter() ? leave(NEXT(pvalloc)(size), size) : NULL;
}

INTERPOSE(int, posix_memalign, void **memory, size_t alignment, size_t size)
{
    if (!enter())
        return ENOMEM;

    int result = NEXT(posix_memalign)(memory, alignment, size);

    leave(result == 0 ? *memory : NULL, size);
    return result;
}

INTERPOSE(void *, realloc, void *old, size_t size)
{
    return enter() ? leave_resized(old, NEXT(realloc)(old, size), size, CALL_SITE) : NULL;
}

INTERPOSE(void *, reallocarray, void *old, size_t count, size_t size)
{
    size_t total;

    if (__builtin_mul_overflow(count, size, &total))
        total = SIZE_MAX;
    return enter() ? leave_resized(old, NEXT(reallocarray)(old, count, size), total, CALL_SITE)
                   : NULL;
}

INTERPOSE(void, free, void *memory)
{
    if (!enter())
        return;
    /* First, since another thread may be given the same address at once. */
    note_free(memory, CALL_SITE);
    NEXT(free)(memory);
    depth--;
}
