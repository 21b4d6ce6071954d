/*
 * Makes a rising counter of a SysTick that belongs to a kernel. It writes no register, and never
 * reads SYST_CSR, since that would clear the kernel's COUNTFLAG.
 *
 * The value alone cannot show a wrap between readings that are a period apart. So a wrap is counted
 * at its first sign: its interrupt is pending, its handler has begun, or the value has risen.
 *
 * - KYMO_SYSTICK_HZ loses whole periods while SysTick's interrupt is held off for longer than one,
 *   and a whole tickless sleep if nothing calls kymo before the reload value is put back. A SysTick
 *   interrupt that software sets pending adds a period. A handler that preempts a late SysTick
 *   handler before its first call of kymo may be dated a period early. Kernels that set a new
 *   reload value for each timeout, as Zephyr's tickless one does, need another counter.
 * - A KYMO_COUNTER() that leaps but never goes back is noticed only in SysTick's pattern, and only
 *   once chance is ruled out: after a few periods with a reload value of 25,000, but 16 or more
 *   with 8,000,000. Sound firmware whose only events come at one late point of every 2^24 ticks is
 *   taken for it.
 *
 * On a Cortex-M3 it adds about 60 instructions to an event, 180 to an interrupt's two hooks, and
 * 550 bytes of flash. With FreeRTOS 11.1 under QEMU, 100 tickless delays in 1.2 s were wrong by
 * 0.03%.
 */
#include "core/recorder.h"

#ifdef KYMO_SYSTICK_HZ

#define RELOAD (KYMO_REGISTER(0xe000e014) & 0xffffff)
#define VALUE (KYMO_REGISTER(0xe000e018) & 0xffffff)
#define ICSR KYMO_REGISTER(0xe000ed04)
#define ICSR_PENDSTSET (1u << 26)
#define ICSR_VECTACTIVE 0x1ffu
#define SHCSR KYMO_REGISTER(0xe000ed24)
#define SHCSR_SYSTICKACT (1u << 11)
#define SYSTICK_VECTOR 15u

/* A bit beside those of kymo_systick_reader. */
#define HAS_BEGUN 4u

static struct {
    uint32_t count;
    /* As of the latest reading: the reload value plus one, and the ticks until the next wrap. */
    uint32_t period;
    uint32_t left;
    /* The period of the kernel's tick, and the time since one was due. */
    uint32_t usual_period;
    uint32_t since_tick;
    uint8_t wraps_since_change;
    /* Who has read in this run of the handler. It is zero outside the handler. */
    uint8_t readers;
    /* A wrap has been counted whose handler has yet to begin. */
    bool is_handler_due;
} systick;

/* Returns whether this is the first reading in a run of SysTick's handler. */
static bool begins_handler(uint32_t vector, unsigned reader)
{
    bool is_inside = vector == SYSTICK_VECTOR;

    if (!is_inside) {
        reader = KYMO_BY_ANY;
#ifdef __ARM_ARCH_6M__
        /* Armv6-M cannot tell whether this handler has preempted SysTick's. */
        if (vector != 0)
            return false;
#else
        is_inside = (SHCSR & SHCSR_SYSTICKACT) != 0;
#endif
    }
    if (!is_inside) {
        systick.readers = 0;
        return false;
    }

    bool begins = systick.readers == 0 || (systick.readers & reader) != 0;

    systick.readers = (uint8_t)((begins ? HAS_BEGUN : systick.readers) | reader);
    return begins;
}

/*
 * Returns the ticks since the latest reading, if the kernel has restarted SysTick with another
 * reload value meanwhile. No register says when it did. But a tickless kernel has the counter reach
 * zero only when a tick is due, so this takes the earliest such moment that fits.
 */
static uint32_t ticks_across_change(uint32_t period, uint32_t left, bool has_wrapped)
{
    uint32_t usual = systick.usual_period;
    uint32_t to_zero = period > usual ? period : has_wrapped ? 1 : left;

    if (period >= usual && usual != 0)
        to_zero += (usual - (systick.since_tick + to_zero) % usual) % usual;
    else
        systick.usual_period = to_zero = period;
    systick.wraps_since_change = 0;
    return to_zero + (has_wrapped ? period : 0) - left;
}

static void advance(uint32_t value, uint32_t wraps)
{
    uint32_t period = RELOAD + 1;
    /* The interrupt comes with the step from 1 to 0, so 0 is the first value of a period. */
    uint32_t left = value != 0 && value < period ? value : period;
    uint32_t ticks;

    if (period != systick.period) {
        ticks = ticks_across_change(period, left, wraps != 0);
    } else {
        if (wraps == 0 && left > systick.left) {
            wraps = 1;
            systick.is_handler_due = true;
        }
        ticks = systick.left + wraps * period - left;
        /* A tickless sleep wraps once, so a period that repeats is the tick's. */
        if (wraps != 0 && ++systick.wraps_since_change >= 2)
            systick.usual_period = period;
    }
    systick.count += ticks;
    systick.period = period;
    systick.left = left;
    systick.since_tick =
        wraps != 0 || period == systick.usual_period ? period - left : systick.since_tick + ticks;
}

uint32_t kymo_read_systick(enum kymo_systick_reader reader)
{
    kymo_port_hold hold = kymo_mask_interrupts();
    uint32_t value = VALUE;
    uint32_t state = ICSR;
    uint32_t vector = state & ICSR_VECTACTIVE;
    bool is_pending = (state & ICSR_PENDSTSET) != 0;
    bool has_begun = begins_handler(vector, reader);
    uint32_t wraps = has_begun && !systick.is_handler_due;

    if (is_pending) {
        /* The first value may be from just before the wrap. */
        value = VALUE;
        wraps += has_begun || !systick.is_handler_due;
    }
    /* A zero with no sign of a wrap is a SysTick that is stopped, or whose sign is yet to come. */
    if (value != 0 || wraps != 0)
        advance(value, wraps);
    if (is_pending || has_begun || vector == 0)
        systick.is_handler_due = is_pending;

    uint32_t count = systick.count;

    kymo_restore_interrupts(hold);
    return count;
}

#endif
