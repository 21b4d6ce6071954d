/* The port for 32- and 64-bit RISC-V, in machine mode. */
#ifndef KYMO_PORT_TYPES_H
#define KYMO_PORT_TYPES_H

#include <stdint.h>

#if __riscv_xlen == 64
#define KYMO_ARCHITECTURE "riscv64"
#else
#define KYMO_ARCHITECTURE "riscv32"
#endif

#ifdef __riscv_atomic
#define KYMO_HAS_ATOMICS 1
#else
#define KYMO_HAS_ATOMICS 0
#endif

#define KYMO_CODE_FLAGS 0u

#define KYMO_MSTATUS_MIE 8u

/*
 * Returns what kymo_restore_interrupts needs. These are csrrci and csrrs on mstatus, spelt so that
 * they assemble whether or not -march names Zicsr.
 */
static inline __attribute__((always_inline)) uintptr_t kymo_mask_interrupts(void)
{
    uintptr_t before;

    __asm__ volatile(".insn i 0x73, 7, %0, x8, 0x300" : "=r"(before) : : "memory");
    return before & KYMO_MSTATUS_MIE;
}

static inline __attribute__((always_inline)) void kymo_restore_interrupts(uintptr_t before)
{
    __asm__ volatile(".insn i 0x73, 2, x0, %0, 0x300" : : "r"(before) : "memory");
}

/* The cause of the trap whose handler is running, which is read from mcause. */
static inline uintptr_t kymo_port_vector(void)
{
    uintptr_t cause;

    __asm__ volatile(".insn i 0x73, 2, %0, x0, 0x342" : "=r"(cause));
    return cause & 0xfff;
}

#include "port/firmware/types.h"

#endif
