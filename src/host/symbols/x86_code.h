/* As much of x86-64 instructions as following the flow of control needs. */
#ifndef KYMO_HOST_SYMBOLS_X86_CODE_H
#define KYMO_HOST_SYMBOLS_X86_CODE_H

#include "host/symbols/frame_rules.h"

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
    /* Of a branch, jump or call. Zero if it goes through a pointer. */
    uint64_t target;
    /* Where that pointer is, if it is at a fixed address. */
    uint64_t pointer;
};

struct instruction x86_decode(const struct unwind_source *source, uint64_t address);

/* Where a stub of a linkage table leads. Any other address stays as it is. */
uint64_t x86_skip_stub(const struct unwind_source *source, uint64_t address);

/* Whether a call ends at `address`. Its target is past any stub, or zero if it can vary. */
bool x86_call_before(const struct unwind_source *source, uint64_t address, uint64_t *target);

#endif
