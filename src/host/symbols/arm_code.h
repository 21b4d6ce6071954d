/* Decodes Thumb and AArch64 instructions with Capstone. */
#ifndef KYMO_HOST_SYMBOLS_ARM_CODE_H
#define KYMO_HOST_SYMBOLS_ARM_CODE_H

#include "host/symbols/instruction.h"

#include <stdbool.h>
#include <stdint.h>

#define ARM_INSTRUCTION_BYTES_MAX 4u

enum arm_instruction_set {
    ARM_THUMB,
    ARM_AARCH64
};

/* `code` has the bytes at `address`. Of Thumb it tells only the calls. It is safe in any thread. */
struct instruction arm_decode(enum arm_instruction_set set,
                              const uint8_t code[ARM_INSTRUCTION_BYTES_MAX], uint64_t address);

/* A PLT stub is taken as one jump through its pointer. */
struct instruction aarch64_decode(const struct unwind_source *source, uint64_t address);

#endif
