/* Finding the definition that one of the agent's stands in front of. Each library has its own list.
 */
#ifndef KYMO_AGENT_NEXT_H
#define KYMO_AGENT_NEXT_H

#include "format/shared_memory.h"

#include <stdbool.h>
#include <stddef.h>

#define KYMO_INTERPOSER __attribute__((visibility("default")))

/* Initial-exec, since the other models may allocate at first use. */
#define PER_THREAD _Thread_local __attribute__((tls_model("initial-exec")))

struct next_function {
    const char *name;
    void *address;
};

#define LIST_NEXT(name)                                                                            \
    static struct next_function entry_of_##name                                                    \
        __attribute__((used, section("kymo_next"), aligned(sizeof(void *)))) = {#name, NULL}

/* Set while this thread looks functions up. Before glibc 2.34, dlsym then calls the allocator. */
extern PER_THREAD bool is_looking_up;

void look_up_next_functions(void);

/* Other libraries' constructors may call before this one's has run. */
static inline void *next_address(const struct next_function *function)
{
    /* Relaxed: threads that race to look it up store the same. */
    void *address = kymo_load(&function->address);

    if (__builtin_expect(address != NULL, 1))
        return address;
    look_up_next_functions();
    return kymo_load(&function->address);
}

/* Defines next_NAME(), which gives it, or NULL if there is none. */
#define KYMO_DEFINE_NEXT(name)                                                                     \
    LIST_NEXT(name);                                                                               \
    static inline __typeof__(name) *next_##name(void)                                              \
    {                                                                                              \
        return (__typeof__(name) *)next_address(&entry_of_##name);                                 \
    }

#endif
