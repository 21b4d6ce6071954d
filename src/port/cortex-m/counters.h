/* The ready-made counters, which KYMO_DWT_HZ or KYMO_SYSTICK_HZ in kymo_config.h picks. */
#ifndef KYMO_PORT_CORTEX_M_COUNTERS_H
#define KYMO_PORT_CORTEX_M_COUNTERS_H

#include <stdbool.h>
#include <stdint.h>

#if defined(KYMO_COUNTER) || defined(KYMO_WIDE_COUNTER) ||                                         \
    (defined(KYMO_DWT_HZ) && defined(KYMO_SYSTICK_HZ))
#error "kymo_config.h must define only one of KYMO_DWT_HZ, KYMO_SYSTICK_HZ and KYMO_COUNTER()"
#endif
#if defined(KYMO_CORES) && KYMO_CORES > 1
#error "each core has its own DWT and SysTick, so several KYMO_CORES need a shared KYMO_COUNTER()"
#endif

/* A test may put a model of the registers in their place. */
#ifndef KYMO_REGISTER
#define KYMO_REGISTER(address) (*(volatile uint32_t *)(address))
#if !defined(__ARM_ARCH_PROFILE) || __ARM_ARCH_PROFILE != 'M'
#error "KYMO_DWT_HZ and KYMO_SYSTICK_HZ are only for Cortex-M"
#elif defined(KYMO_DWT_HZ) && __ARM_ARCH_ISA_THUMB < 2
#error "Cortex-M0, M0+ and M23 have no cycle counter: define KYMO_SYSTICK_HZ, not KYMO_DWT_HZ"
#endif
#endif

#define KYMO_COUNTER_BITS 32

#ifdef KYMO_DWT_HZ

#define KYMO_COUNTER_HZ KYMO_DWT_HZ
#define KYMO_COUNTER() KYMO_REGISTER(0xe0001004)

/* Turns the cycle counter on, and keeps its value for other users. False if it does not count. */
static inline bool kymo_start_dwt(void)
{
    /* DEMCR.TRCENA powers the unit. */
    KYMO_REGISTER(0xe000edfc) |= 1u << 24;
    /* Where DWT_LSR shows a lock, as on Cortex-M7, writes are ignored until DWT_LAR has the key. */
    if (KYMO_REGISTER(0xe0001fb4) & 1)
        KYMO_REGISTER(0xe0001fb0) = 0xc5acce55;
    /* DWT_CTRL.CYCCNTENA. */
    KYMO_REGISTER(0xe0001000) |= 1;

    uint32_t first = KYMO_COUNTER();

    /* The write may take some cycles to have its effect. */
    for (unsigned tries = 0; tries < 64; tries++) {
        if (KYMO_COUNTER() != first)
            return true;
    }
    return false;
}

#else

#define KYMO_COUNTER_HZ KYMO_SYSTICK_HZ
#define KYMO_COUNTER() kymo_read_systick(KYMO_BY_ANY)

/* Who reads. SysTick's handler makes each of the last two calls at most once. */
enum kymo_systick_reader {
    KYMO_BY_ANY = 0,
    KYMO_BY_TICK = 1,
    KYMO_BY_ENTRY = 2
};

/* Returns SysTick's ticks as a count that rises through 32 bits. Safe anywhere. */
uint32_t kymo_read_systick(enum kymo_systick_reader reader);

#endif

#endif
