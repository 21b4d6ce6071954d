/* An instruction's effect on the flow of control, for any machine whose code is followed. */
#ifndef KYMO_HOST_SYMBOLS_INSTRUCTION_H
#define KYMO_HOST_SYMBOLS_INSTRUCTION_H

#include "host/symbols/unwind.h"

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

/* For the source's machine, which is x86-64 or AArch64. */
struct instruction decode_instruction(const struct unwind_source *source, uint64_t address);

/* Returns the target of a PLT stub. Any other address is returned unchanged. */
uint64_t skip_stub(const struct unwind_source *source, uint64_t address);

/* The start of the function that has `address`, or 0. */
uint64_t function_at(const struct unwind_source *source, uint64_t address);

#endif
