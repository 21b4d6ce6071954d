/* How a library of --events stands in for a function, and passes each call on. */
#ifndef KYMO_AGENT_INTERPOSE_H
#define KYMO_AGENT_INTERPOSE_H

#include "agent/next.h"
#include "agent/support.h"

/*
 * Begins the definition of what the library exports as `name`. In C it has another name, which
 * keeps it clear of the headers' attributes, fortified macros and 64-bit renames.
 */
#define INTERPOSE(type, name, ...)                                                                 \
    KYMO_API type kymo_##name(__VA_ARGS__) __asm__(#name);                                         \
    LIST_NEXT(name);                                                                               \
    type kymo_##name(__VA_ARGS__)

/* The function that the program would have called without this library. */
#define NEXT(name) ((__typeof__(&kymo_##name))next_address(&entry_of_##name))

/* In an interposed function: a code address in the program's call. */
#define CALL_SITE KYMO_CALL_SITE_(__builtin_return_address(0))

/* Records events at one time stamp, and keeps errno. */
#define RECORD(...)                                                                                \
    record_items((const struct kymo_item[]){__VA_ARGS__},                                          \
                 sizeof((const struct kymo_item[]){__VA_ARGS__}) / sizeof(struct kymo_item))

void record_items(const struct kymo_item *items, size_t count);

#endif
