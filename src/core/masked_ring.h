/*
 * Writing to a ring on firmware, where each core has its own and masks its interrupts to write.
 * Nothing can come in between, so nothing is tried twice.
 */
#ifndef KYMO_CORE_MASKED_RING_H
#define KYMO_CORE_MASKED_RING_H

#include "core/recorder.h"

/* Hides a pointer's origin, so that gcc keeps it in a register and reaches fields by offset. */
KYMO_HOT void *kymo_as_base(void *pointer)
{
    __asm__("" : "+r"(pointer));
    return pointer;
}

/* A place and a time for one or two items, which hold while interrupts stay masked. */
struct kymo_claim {
    struct kymo_ring *ring;
    uint32_t head;
    /* The ticks since the window opened, and the counter's low half, for the items' times. */
    kymo_port_ticks ticks;
    uint32_t time;
};

/* Reads the counter. The result is right only if kymo_claim_in_window then succeeds. */
KYMO_HOT uint64_t kymo_claim_time(struct kymo_claim *claim)
{
    struct kymo_ring *ring = claim->ring = &kymo_view(NULL)->rings[kymo_this_core()];

    claim->ticks = kymo_port_ticks_since(ring->window.start);
    claim->time = (uint32_t)ring->window.start + (uint32_t)claim->ticks;
    return ring->window.start + claim->ticks;
}

KYMO_HOT bool kymo_claim_in_window(struct kymo_claim *claim, bool is_for_run)
{
    const struct kymo_ring_window *window = &claim->ring->window;
    uint32_t length = kymo_load_own(is_for_run ? &window->length_for_runs : &window->length);
    uint32_t due = kymo_load_own(&window->due);

    claim->head = (uint32_t)claim->ring->head;
    return kymo_likely(claim->ticks < length && claim->head < due);
}

/* `head` may be beyond the ring's own. */
KYMO_HOT uint32_t *kymo_slot_at_head(uint32_t head)
{
    return kymo_as_base(kymo_ring_items(kymo_view(NULL), kymo_this_core()) +
                        head / 2 % KYMO_RING_ITEMS * KYMO_ITEM_WORDS);
}

KYMO_HOT void kymo_put_item(uint32_t *slot, uint32_t word, uintptr_t data)
{
    slot[0] = word;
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

KYMO_HOT void kymo_put_one(const struct kymo_claim *claim, kymo_event event, uintptr_t data)
{
    kymo_put_item(kymo_slot_at_head(claim->head), kymo_item_word(event, claim->time), data);
    kymo_commit_in_window(claim->ring, claim->head + 2);
}

KYMO_HOT void kymo_put_pair(const struct kymo_claim *claim, kymo_event first, uintptr_t first_data,
                            kymo_event second, uintptr_t second_data)
{
    uint32_t *slot = kymo_slot_at_head(claim->head);
    uint32_t word = kymo_item_word(second, claim->time);

    kymo_put_item(slot, word + first - second, first_data);
    kymo_put_item(slot + KYMO_ITEM_WORDS, word, second_data);
    kymo_commit_in_window(claim->ring, claim->head + 4);
}

/* The fast path. If it returns false it wrote nothing, and the caller uses kymo_ring_write. */
KYMO_HOT bool kymo_ring_try_write(struct kymo_recorder *recorder, kymo_event event, uintptr_t data)
{
    kymo_port_hold hold = kymo_mask_interrupts();
    struct kymo_claim claim;

    (void)recorder;
    kymo_claim_time(&claim);
    if (!kymo_claim_in_window(&claim, false)) {
        kymo_restore_interrupts(hold);
        return false;
    }
    kymo_put_one(&claim, event, data);
    kymo_restore_interrupts(hold);
    return true;
}

/* The same for a batch. Only a pair succeeds, since a window has room for no more. */
KYMO_HOT bool kymo_ring_try_write_few(struct kymo_recorder *recorder, const struct kymo_item *items,
                                      uint32_t count, uint64_t *now)
{
    kymo_port_hold hold = kymo_mask_interrupts();
    struct kymo_claim claim;

    *now = kymo_claim_time(&claim);

    bool is_done = kymo_claim_in_window(&claim, false) && count == 2;

    (void)recorder;
    if (is_done)
        kymo_put_pair(&claim, items[0].event, items[0].data, items[1].event, items[1].data);
    kymo_restore_interrupts(hold);
    return is_done;
}

#endif
