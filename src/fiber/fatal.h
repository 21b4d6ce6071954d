/* Aborting the program on an error that the runtime cannot recover from. */
#ifndef KYMO_FIBER_FATAL_H
#define KYMO_FIBER_FATAL_H

#include "format/shared_memory.h"

#include <kymo/snapshot.h>

extern __attribute__((visibility("hidden"))) bool kymo_is_forked_child;

__attribute__((noreturn, cold)) void kymo_abort_runtime(enum kymo_fatal_context context,
                                                        const char *message);

static inline void refuse_forked_child(void)
{
    if (__builtin_expect(kymo_is_forked_child, 0))
        kymo_abort_runtime(
            KYMO_FATAL_FORK_CHILD_USE,
            "a forked child cannot use fibers, since the groups' threads stay in its parent");
}

#endif
