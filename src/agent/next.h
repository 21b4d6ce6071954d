/* Finding the definition that one of the agent's stands in front of. */
#ifndef KYMO_AGENT_NEXT_H
#define KYMO_AGENT_NEXT_H

#include <dlfcn.h>
#include <errno.h>
#include <stddef.h>

#define KYMO_INTERPOSER __attribute__((visibility("default")))

/* Relaxed, as every thread finds the same. NULL if there is none. */
static inline void *kymo_find_next(void **found, const char *name)
{
    void *function = __atomic_load_n(found, __ATOMIC_RELAXED);

    if (__builtin_expect(function == NULL, 0)) {
        int saved_errno = errno;

        function = dlsym(RTLD_NEXT, name);
        /* The program must not find the agent's error there. */
        if (function == NULL)
            dlerror();
        __atomic_store_n(found, function, __ATOMIC_RELAXED);
        errno = saved_errno;
    }
    return function;
}

/*
 * Defines next_NAME(), which gives it. It is sought at load time, since a signal handler must not
 * call dlsym, and at any call that comes before that.
 */
#define KYMO_DEFINE_NEXT(name)                                                                     \
    static inline __typeof__(name) *next_##name(void)                                              \
    {                                                                                              \
        static void *found;                                                                        \
                                                                                                   \
        return (__typeof__(name) *)kymo_find_next(&found, #name);                                  \
    }                                                                                              \
    __attribute__((constructor)) static void find_##name(void)                                     \
    {                                                                                              \
        next_##name();                                                                             \
    }

#endif
