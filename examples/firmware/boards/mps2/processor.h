/* Arm's MPS2 with the AN385 image: one Cortex-M3 at 25 MHz. This code suits a Cortex-M0 too. */
#ifndef PROCESSOR_H
#define PROCESSOR_H

#include <stdint.h>

#define BOARD_TICKS_PER_US 25u
#define BOARD_TIMER_VECTOR 24u
#define BOARD_SOFTWARE_VECTOR 14u

#define REGISTER(address) (*(volatile uint32_t *)(address))

static inline unsigned board_core(void)
{
    return 0;
}

static inline void board_mask(void)
{
    __asm__ volatile("cpsid i" ::: "memory");
}

static inline void board_unmask(void)
{
    __asm__ volatile("cpsie i" ::: "memory");
}

/* Returns once an interrupt is pending, even a masked one. */
static inline void board_sleep(void)
{
    __asm__ volatile("wfi" ::: "memory");
}

/* Starts the watchdog, or starts its time afresh. The board resets after twice this long. */
void board_feed_watchdog(uint32_t ticks);

#endif
