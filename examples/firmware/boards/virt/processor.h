/* QEMU's RISC-V board "virt", 32 or 64 bits, with two harts in machine mode. */
#ifndef PROCESSOR_H
#define PROCESSOR_H

#include <stdint.h>

#define BOARD_TICKS_PER_US 10u
#define BOARD_TIMER_VECTOR 7u
#define BOARD_SOFTWARE_VECTOR 3u

#define REGISTER(address) (*(volatile uint32_t *)(uintptr_t)(address))

static inline unsigned board_core(void)
{
    uintptr_t hart;

    __asm__("csrr %0, mhartid" : "=r"(hart));
    return (unsigned)hart;
}

static inline void board_mask(void)
{
    __asm__ volatile("csrci mstatus, 8" ::: "memory");
}

static inline void board_unmask(void)
{
    __asm__ volatile("csrsi mstatus, 8" ::: "memory");
}

/* Returns once an interrupt is pending, even a masked one. */
static inline void board_sleep(void)
{
    __asm__ volatile("wfi" ::: "memory");
}

/* mtime, which all harts share, and which never wraps. */
uint64_t board_time(void);

#endif
