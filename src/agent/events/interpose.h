/* What the libraries of --events have in common. */
#ifndef KYMO_AGENT_INTERPOSE_H
#define KYMO_AGENT_INTERPOSE_H

#include "agent/next.h"
#include "agent/support.h"

/* In an interposed function: a code address in the program's call. */
#define CALL_SITE KYMO_CALL_SITE_(__builtin_return_address(0))
#define PROGRAM_CALL_SITE KYMO_CALL_SITE_(kymo_agent_program_site(__builtin_return_address(0)))

/* Records events at one time stamp, and keeps errno. */
#define RECORD(...)                                                                                \
    record_items((const struct kymo_item[]){__VA_ARGS__},                                          \
                 sizeof((const struct kymo_item[]){__VA_ARGS__}) / sizeof(struct kymo_item))

void record_items(const struct kymo_item *items, size_t count);

#endif
