/* Where x86-64 code can go from a place, judged by its instructions alone. */
#ifndef KYMO_HOST_SYMBOLS_CODE_FLOW_H
#define KYMO_HOST_SYMBOLS_CODE_FLOW_H

#include "host/symbols/frame_rules.h"

enum reach {
    /* A loop or a system call, where a thread can stay for any time. */
    REACH_LOOP = 1,
    /* What cannot be followed, such as a switch statement's jump through a pointer. */
    REACH_UNKNOWN = 2,
    /* Or a jump to another function. */
    REACH_RETURN = 4,
    /* The call that returns to the place itself. */
    REACH_SAME_CALL = 8,
    REACH_STACK_SWITCH = 16
};

/* The set of all that can be reached from `address`. Without `passes_calls`, a call ends a path. */
unsigned find_reach(const struct unwind_source *source, uint64_t address, bool passes_calls);

/* The start of the function that has `address`, or 0. */
uint64_t function_at(const struct unwind_source *source, uint64_t address);

enum link {
    LINK_NONE,
    /* By a pointer, which may as well have led elsewhere. */
    LINK_POSSIBLE,
    LINK_DIRECT
};

/*
 * Whether a call of `target` can leave its return address at `slot` to `function`. That is the
 * target itself, or what it jumps to, as in a tail call or a cold part.
 */
enum link find_link(const struct unwind_source *source, uint64_t target, uint64_t function,
                    uint64_t slot);

#endif
