/*
 * How the agent's libraries interpose a function, and pass each call on. Each library has its own
 * list of the definitions that come next in the search order.
 */
#ifndef KYMO_AGENT_NEXT_H
#define KYMO_AGENT_NEXT_H

#include "format/shared_memory.h"

#include <stdbool.h>
#include <stddef.h>

/* Initial-exec, since the other models may allocate at first use. */
#define PER_THREAD _Thread_local __attribute__((tls_model("initial-exec")))

struct next_function {
    const char *name;
    void *address;
};

#define LIST_NEXT(name)                                                                            \
    static struct next_function entry_of_##name                                                    \
        __attribute__((used, section("kymo_next"), aligned(sizeof(void *)))) = {#name, NULL}

/*
 * Begins the definition of what the library exports as `name`. In C it has another name, which
 * keeps it clear of the headers' attributes, fortified macros and 64-bit renames.
 */
#define INTERPOSE(type, name, ...)                                                                 \
    __attribute__((visibility("default"))) type kymo_##name(__VA_ARGS__) __asm__(#name);           \
    LIST_NEXT(name);                                                                               \
    type kymo_##name(__VA_ARGS__)

/* The function that the program would have called. If there is none, one that gives ENOSYS. */
#define NEXT(name) ((__typeof__(&kymo_##name))next_address(&entry_of_##name))

/* The first definition in the libraries after this one, or NULL. It calls nothing to find it. */
void *find_next_function(const char *name);

/*
 * For a call that comes before this library's constructor, or to a function that only dlopen has
 * brought, as with libpthread before glibc 2.34.
 */
void *look_up_late(struct next_function *function);

static inline void *next_address(struct next_function *function)
{
    /* Relaxed: threads that race to look it up store the same. */
    void *address = kymo_load(&function->address);

    return __builtin_expect(address != NULL, 1) ? address : look_up_late(function);
}

#endif
