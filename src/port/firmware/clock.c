/* Widens the user's counter to 64 bits, and turns ticks into uptime without a division. */
#include "core/recorder.h"
#include "port/firmware/session.h"

#include <kymo/firmware.h>

/* The count at the latest tick. It has two copies, for a fault or a core that comes in between. */
static struct {
    uint32_t version;
    uint64_t copies[2];
} ticked_at;

void (*kymo_check_stacks)(bool checks_all);

uint64_t kymo_read_counter(void)
{
    if (!KYMO_COUNTS_WRAPS)
        return kymo_port_ticks_since(0);
    for (;;) {
        /* Partner: kymo_tick. */
        uint32_t version = kymo_load_acquire(&ticked_at.version);
        uint64_t now = *(volatile uint64_t *)&ticked_at.copies[version & 1];

        now += kymo_port_ticks_since(now);
        kymo_fence_acquire();
        if (kymo_load(&ticked_at.version) == version)
            return now;
    }
}

void kymo_tick(void)
{
    kymo_port_hold hold;

#ifdef KYMO_SYSTICK_HZ
    kymo_read_systick(KYMO_BY_TICK);
#endif
    kymo_port_lock(&hold);

    uint32_t version = kymo_next_version(&ticked_at.version);
    uint64_t now = ticked_at.copies[version & 1] = kymo_read_counter();

    /* Partner: kymo_read_counter. */
    kymo_store_release(&ticked_at.version, version);
    /* Before the start, the region may hold the recording from before a reset. */
    for (uint32_t core = 0; core < KYMO_CORES && kymo_running() != NULL; core++) {
        struct kymo_ring *ring = &kymo_region.rings[core];

        /* A torn `start` means that its core is opening the window. Closing it is harmless. */
        if ((kymo_port_ticks)(now - *(volatile uint64_t *)&ring->window.start) >=
            KYMO_WINDOW_TICKS) {
            kymo_store(&ring->window.length, 0);
            if (KYMO_WITH_ACCOUNTING || KYMO_LEAN)
                kymo_store(&ring->window.length_for_runs, 0);
        }
        kymo_store_64(&ring->ticked_at, now);
    }
    kymo_port_unlock(&hold);
    if (KYMO_HISTORY_SLOTS != 0 && kymo_check_stacks != NULL)
        kymo_check_stacks(false);
}

uint64_t kymo_scale_ticks(uint64_t ticks, uint32_t whole, uint64_t fraction)
{
    uint64_t high = ticks >> 32;
    uint64_t low = (uint32_t)ticks;
    uint64_t upper = high * (uint32_t)fraction + (low * (uint32_t)fraction >> 32);
    uint64_t middle = low * (fraction >> 32) + (uint32_t)upper;

    return ticks * whole + high * (fraction >> 32) + (upper >> 32) + (middle >> 32);
}

uint64_t kymo_port_uptime(uint64_t counter)
{
    return kymo_ticks_in(UINT64_C(1) << 32, counter) + 1;
}

struct kymo_anchor kymo_port_clock(void)
{
    uint64_t now = kymo_read_counter();

    return (struct kymo_anchor){now, kymo_port_uptime(now)};
}
