/*
 * Wraps malloc, calloc and realloc so that kymo exits with a message when memory runs out. libdw,
 * json-c and stdio would otherwise crash, or silently leave out names and text.
 */
#include "host/util/memory.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>

#define NEXT(name)                                                                                 \
    __extension__({                                                                                \
        static void *found;                                                                        \
        if (__atomic_load_n(&found, __ATOMIC_RELAXED) == NULL)                                     \
            __atomic_store_n(&found, dlsym(RTLD_NEXT, #name), __ATOMIC_RELAXED);                   \
        (__typeof__(name) *)__atomic_load_n(&found, __ATOMIC_RELAXED);                             \
    })

static void *required(void *memory, bool is_empty)
{
    /* Exit handlers may allocate too, and must not exit again. */
    static _Thread_local bool is_exiting;

    if (memory != NULL || is_empty || is_exiting)
        return memory;
    is_exiting = true;
    return require_memory(NULL);
}

void *malloc(size_t size)
{
    return required(NEXT(malloc)(size), size == 0);
}

void *calloc(size_t nmemb, size_t size)
{
    static _Thread_local volatile bool is_inside;

    /* Before glibc 2.34, dlsym calls calloc, and copes if that fails. */
    if (is_inside)
        return NULL;
    is_inside = true;

    void *memory = NEXT(calloc)(nmemb, size);

    is_inside = false;
    return required(memory, nmemb == 0 || size == 0);
}

void *realloc(void *ptr, size_t size)
{
    return required(NEXT(realloc)(ptr, size), size == 0);
}
