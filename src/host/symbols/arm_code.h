/* Finds the calls in Thumb and AArch64 code, with Capstone. */
#ifndef KYMO_HOST_SYMBOLS_ARM_CODE_H
#define KYMO_HOST_SYMBOLS_ARM_CODE_H

#include <stdbool.h>
#include <stdint.h>

#define ARM_INSTRUCTION_BYTES_MAX 4u

enum arm_instruction_set {
    ARM_THUMB,
    ARM_AARCH64
};

struct arm_call {
    /* The address that it returns to, or 0 if the instruction is no call. */
    uint64_t next;
    /* This is 0 for a call through a register. */
    uint64_t target;
};

/* `code` has the bytes at `address`. It is safe in any thread. */
struct arm_call arm_decode_call(enum arm_instruction_set set,
                                const uint8_t code[ARM_INSTRUCTION_BYTES_MAX], uint64_t address);

#endif
