/*
 * Writing to a ring on firmware, where each core has its own and masks its interrupts to write.
 * Nothing can come in between, so nothing is tried twice.
 */
#ifndef KYMO_CORE_MASKED_RING_H
#define KYMO_CORE_MASKED_RING_H

#include "core/recorder.h"

/* For a word that only interrupts of this core change, unless there are other cores. */
#define kymo_load_own(source) (KYMO_ONE_CORE ? *(source) : kymo_load(source))

/* Hides where a pointer came from, or gcc works out the address of each field afresh. */
KYMO_HOT void *kymo_as_base(void *pointer)
{
    __asm__("" : "+r"(pointer));
    return pointer;
}

KYMO_HOT struct kymo_ring *kymo_own_ring(void)
{
    return kymo_as_base(&kymo_view(NULL)->rings[kymo_this_core()]);
}

/* With interrupts masked. Reads the counter, which is `now` if the window of that length is open.
 */
KYMO_HOT bool kymo_is_in_window(const struct kymo_ring *ring, const uint32_t *length, uint64_t *now)
{
    kymo_port_ticks ticks = kymo_port_ticks_since(ring->window.start);

    *now = ring->window.start + ticks;
    return kymo_likely(ticks < kymo_load_own(length) &&
                       (uint32_t)ring->head < kymo_load_own(&ring->window.due));
}

/* `head` may be beyond the ring's own. */
KYMO_HOT uint32_t *kymo_slot_at_head(uint32_t head)
{
    return kymo_as_base(kymo_ring_items(kymo_view(NULL), kymo_this_core()) +
                        head / 2 % KYMO_RING_ITEMS * KYMO_ITEM_WORDS);
}

KYMO_HOT void kymo_put_item(uint32_t *slot, kymo_event event, uintptr_t data, uint32_t now)
{
    slot[0] = kymo_item_word(event, now);
    for (unsigned i = 1; i < KYMO_ITEM_WORDS; i++)
        slot[i] = ((const kymo_any_word *)&data)[i - 1];
}

/* Commits items that were put inside the window, which ends before the head's low half wraps. */
KYMO_HOT void kymo_commit_in_window(struct kymo_ring *ring, uint32_t head)
{
    /* Partner: kymo_ring_end. The second fence keeps later items behind it: kymo_ring_oldest. */
    kymo_store_release(kymo_low_half(&ring->head), head);
    kymo_fence_release();
}

KYMO_HOT void kymo_put_one(struct kymo_ring *ring, kymo_event event, uintptr_t data, uint32_t now)
{
    uint32_t head = (uint32_t)ring->head;

    kymo_put_item(kymo_slot_at_head(head), event, data, now);
    kymo_commit_in_window(ring, head + 2);
}

/* The hot path. False if nothing was written, and kymo_ring_write must do it. */
KYMO_HOT bool kymo_ring_try_write(struct kymo_recorder *recorder, kymo_event event, uintptr_t data)
{
    kymo_port_hold hold = kymo_mask_interrupts();
    struct kymo_ring *ring = kymo_own_ring();
    uint64_t now;

    (void)recorder;
    if (!kymo_is_in_window(ring, &ring->window.length, &now)) {
        kymo_restore_interrupts(hold);
        return false;
    }
    kymo_put_one(ring, event, data, (uint32_t)now);
    kymo_restore_interrupts(hold);
    return true;
}

/* Batches other than a run's have no short cut. */
#define kymo_ring_try_write_few(recorder, items, count, now)                                       \
    ((void)(recorder), (void)(count), *(now) = 0, false)
#define kymo_ring_write_few(recorder, items, count) kymo_ring_write(recorder, items, count, NULL)

#endif
