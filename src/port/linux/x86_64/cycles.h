/* The time stamp counter. */
#ifndef KYMO_PORT_CYCLES_H
#define KYMO_PORT_CYCLES_H

#include <stdint.h>

static inline uint64_t kymo_cycles(void)
{
    uint64_t low;
    uint64_t high;

    __asm__ volatile("rdtsc; shlq $32, %%rdx; orq %%rdx, %%rax" : "=a"(low), "=d"(high) : : "cc");
    return low;
}

#endif
