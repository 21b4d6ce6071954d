/* How a library of --events stands in for a function, and passes each call on. */
#ifndef KYMO_AGENT_INTERPOSE_H
#define KYMO_AGENT_INTERPOSE_H

#include "agent/support.h"
#include "format/shared_memory.h"

/* Initial-exec, since the other models may allocate at first use. */
#define PER_THREAD _Thread_local __attribute__((tls_model("initial-exec")))

struct next_function {
    const char *name;
    void *address;
};

/*
 * Begins the definition of what the library exports as `name`. In C it has another name, which
 * keeps it clear of the headers' attributes, fortified macros and 64-bit renames.
 */
#define INTERPOSE(type, name, ...)                                                                 \
    KYMO_API type kymo_##name(__VA_ARGS__) __asm__(#name);                                         \
    static struct next_function next_##name                                                        \
        __attribute__((used, section("kymo_next"), aligned(sizeof(void *)))) = {#name, NULL};      \
    type kymo_##name(__VA_ARGS__)

/* The function that the program would have called without this library. */
#define NEXT(name) ((__typeof__(&kymo_##name))next_address(&next_##name))

/* In an interposed function: a code address in the program's call. */
#define CALL_SITE KYMO_CALL_SITE_(__builtin_return_address(0))

/* Set while this thread looks functions up. Before glibc 2.34, dlsym then calls the allocator. */
extern PER_THREAD bool is_looking_up;

void look_up_next_functions(void);

/* Other libraries' constructors may call before this one's has run. */
static inline void *next_address(const struct next_function *function)
{
    /* Relaxed: threads that race to look it up store the same. */
    if (__builtin_expect(kymo_load(&function->address) == NULL, 0))
        look_up_next_functions();
    return kymo_load(&function->address);
}

/* Records events at one time stamp, and keeps errno. */
#define RECORD(...)                                                                                \
    record_items((const struct kymo_item[]){__VA_ARGS__},                                          \
                 sizeof((const struct kymo_item[]){__VA_ARGS__}) / sizeof(struct kymo_item))

void record_items(const struct kymo_item *items, size_t count);

#endif
