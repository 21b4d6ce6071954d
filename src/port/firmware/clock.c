/* Widens the user's counter to 64 bits, and turns ticks into uptime. */
#include "core/recorder.h"

#include <kymo/firmware.h>

#if defined(KYMO_WIDE_COUNTER) || KYMO_COUNTER_BITS == 64

uint64_t kymo_read_counter(void)
{
#ifdef KYMO_WIDE_COUNTER
    return KYMO_WIDE_COUNTER();
#else
    return KYMO_COUNTER();
#endif
}

void kymo_tick(void)
{
}

#else

/* The count at the latest tick, in two copies, for a fault or another core that comes in between.
 */
static uint32_t version;
static uint64_t ticked_at[2];

uint64_t kymo_read_counter(void)
{
    for (;;) {
        /* Partner: kymo_tick. */
        uint32_t seen = kymo_load_acquire(&version);
        uint64_t base = *(volatile uint64_t *)&ticked_at[seen & 1];
        uint64_t since =
            ((uint64_t)(KYMO_COUNTER()) - base) & UINT64_MAX >> (64 - KYMO_COUNTER_BITS);

        kymo_fence_acquire();
        if (kymo_load(&version) == seen)
            return base + since;
    }
}

void kymo_tick(void)
{
    kymo_port_hold hold;

    kymo_port_lock(&hold);

    uint32_t next = kymo_next_version(&version);

    kymo_store_64(&ticked_at[next & 1], kymo_read_counter());
    kymo_store_release(&version, next);
    kymo_port_unlock(&hold);
}

#endif

struct kymo_anchor kymo_port_clock(void)
{
    uint64_t now = kymo_read_counter();
    const uint32_t hz = KYMO_COUNTER_HZ;

    /* Rounded up, so it is never zero, which stands for a recording that has not started. */
    return (struct kymo_anchor){now, (now / hz << 32) + (now % hz << 32) / hz + 1};
}
