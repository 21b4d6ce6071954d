/* Decodes x86-64 instructions with Zydis, and follows their control flow. */
#ifndef KYMO_HOST_SYMBOLS_X86_CODE_H
#define KYMO_HOST_SYMBOLS_X86_CODE_H

#include "host/symbols/unwind.h"
#include "host/util/id_map.h"

enum flow {
    FLOW_NEXT,
    FLOW_BRANCH,
    FLOW_JUMP,
    FLOW_CALL,
    FLOW_RETURN,
    FLOW_SYSTEM_CALL,
    /* It takes its stack pointer from an argument, as a switch to a fiber does. */
    FLOW_STACK_SWITCH,
    /* It traps, or is no instruction, or cannot be read. */
    FLOW_END
};

struct instruction {
    enum flow flow;
    uint64_t next;
    /* The target of a branch, jump or call, or 0 if it goes through a pointer. */
    uint64_t target;
    /* Where that pointer is, if it is at a fixed address. */
    uint64_t pointer;
    /* How much it subtracts from the stack pointer, or VARYING_STACK_BYTES. */
    uint64_t stack_bytes;
    /* It only marks a place to which a jump through a pointer may go. */
    bool is_landing_pad;
};

#define VARYING_STACK_BYTES UINT64_MAX

struct instruction x86_decode(const struct unwind_source *source, uint64_t address);

/* For the source's machine, which is x86-64 or AArch64. */
struct instruction decode_instruction(const struct unwind_source *source, uint64_t address);

/* Returns the target of a PLT stub. Any other address is returned unchanged. */
uint64_t skip_stub(const struct unwind_source *source, uint64_t address);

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

/* The start of the function that has `address`, or 0. */
uint64_t function_at(const struct unwind_source *source, uint64_t address);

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
