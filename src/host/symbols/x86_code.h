/* Decodes x86-64 instructions with Zydis, and follows their control flow. */
#ifndef KYMO_HOST_SYMBOLS_X86_CODE_H
#define KYMO_HOST_SYMBOLS_X86_CODE_H

#include "host/symbols/instruction.h"
#include "host/util/id_map.h"

struct instruction x86_decode(const struct unwind_source *source, uint64_t address);

/* Whether a call ends at `address`. Its target is past any stub, or zero if it can vary. */
bool x86_call_before(const struct unwind_source *source, uint64_t address, uint64_t *target);

enum reach {
    /* A loop or a system call, where a thread can stay for any time. */
    REACH_LOOP = 1,
    /* What cannot be followed, such as a switch statement's jump through a pointer. */
    REACH_UNKNOWN = 2,
    /* A return, or a jump to another function. */
    REACH_RETURN = 4,
    /* The call that returns to the starting address. */
    REACH_SAME_CALL = 8,
    REACH_STACK_SWITCH = 16
};

/* Returns the enum reach bits for `address`. Without `passes_calls`, a call ends a path. */
unsigned find_reach(const struct unwind_source *source, uint64_t address, bool passes_calls);

enum link {
    LINK_NONE,
    /* It jumps through a pointer, which could also have led elsewhere. */
    LINK_POSSIBLE,
    LINK_DIRECT
};

#define SWEPT_FUNCTIONS_MAX 32u

/* The functions that one may lead to by jumps. */
struct jumps {
    uint64_t reached[SWEPT_FUNCTIONS_MAX];
    size_t count;
    bool may_go_anywhere;
};

/* Finding those can take milliseconds, so a process keeps them. It starts as zeros. */
struct jump_cache {
    struct id_map position_by_start;
    LIST(struct jumps) list;
};

void jump_cache_free(struct jump_cache *cache);

/*
 * Whether a call to `target`, with its return address at `slot`, can be running `function`. That is
 * the target itself, or code that it jumps to, such as a tail call or a cold part.
 */
enum link find_link(const struct unwind_source *source, struct jump_cache *cache, uint64_t target,
                    uint64_t function, uint64_t slot);

#endif
