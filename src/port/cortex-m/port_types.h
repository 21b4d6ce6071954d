/* The port for Cortex-M, from the M0 up, in privileged mode. */
#ifndef KYMO_PORT_TYPES_H
#define KYMO_PORT_TYPES_H

#include <stdint.h>

#define KYMO_ARCHITECTURE "cortex-m"

/* The M0 has no atomic instructions, and those of other models may not work between cores. */
#define KYMO_HAS_ATOMICS 0

/* The bits of a code address that are no part of it: the Thumb bit. */
#define KYMO_CODE_FLAGS 1u

/* Holds off all but NMI and HardFault. Returns what kymo_restore_interrupts needs. */
static inline __attribute__((always_inline)) uintptr_t kymo_mask_interrupts(void)
{
    uintptr_t before;

    __asm__ volatile("mrs %0, primask\n\tcpsid i" : "=r"(before) : : "memory");
    return before;
}

static inline __attribute__((always_inline)) void kymo_restore_interrupts(uintptr_t before)
{
    __asm__ volatile("msr primask, %0" : : "r"(before) : "memory");
}

/* The number of the exception whose handler is running. */
static inline uintptr_t kymo_port_vector(void)
{
    uintptr_t vector;

    __asm__ volatile("mrs %0, ipsr" : "=r"(vector));
    return vector;
}

/*
 * Where a fault's exception frame may be: on the process stack, or above this on the main stack.
 * The third is FPCAR, which points into the frame if that has the floating-point registers too.
 */
#define KYMO_STACK_HINTS 3
static inline __attribute__((always_inline)) void kymo_find_stacks(uintptr_t *hints)
{
    __asm__ volatile("mrs %0, psp\n\tmrs %1, msp" : "=r"(hints[0]), "=r"(hints[1]));
#ifdef __ARM_FP
    hints[2] = *(volatile uint32_t *)0xe000ef38;
#else
    hints[2] = 0;
#endif
}

#include "port/firmware/types.h"

#endif
