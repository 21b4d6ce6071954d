/* The recording from before a reset. */
#include "core/errors.h"
#include "core/recorder.h"
#include "port/firmware/dump.h"
#include "port/firmware/session.h"

/* The time of the latest event or tick. */
static uint64_t last_sign_of_life(void)
{
    uint64_t last = kymo_region.header.started.counter;

    for (uint32_t core = 0; core < KYMO_CORES; core++) {
        const struct kymo_ring *ring = &kymo_region.rings[core];
        uint64_t anchor = ring->marks[ring->head & 1].anchor.counter;
        uint32_t slot = ((uint32_t)ring->head / 2 - 1) % KYMO_RING_ITEMS;
        uint32_t time = kymo_word_time(kymo_region.items[core][slot * KYMO_ITEM_WORDS]);
        uint64_t event = anchor + ((time - (uint32_t)anchor) & KYMO_TIME_MASK);

        if (ring->head != 0 && event > last)
            last = event;
        if (ring->ticked_at > last)
            last = ring->ticked_at;
    }
    return last;
}

int kymo_find_previous_boot(uint64_t *end)
{
    if (kymo_is_region_taken())
        return -KYMO_EALREADY;
    /* Beyond the header, readers take every size and place from this build, not from the memory. */
    if (!kymo_has_own_header())
        return -KYMO_ENODATA;
    kymo_region.header.ending = KYMO_ENDING_DEAD;
    *end = last_sign_of_life();
    return 0;
}
