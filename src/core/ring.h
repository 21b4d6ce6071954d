/* Writing to a ring: events, and the marks that give them a time, a thread and a task. */
#ifndef KYMO_CORE_RING_H
#define KYMO_CORE_RING_H

#include "core/recorder.h"

_Static_assert(KYMO_BATCH_MAX <= KYMO_UNTRUSTED_ITEMS, "readers must distrust a whole batch");

/* A stretch of time that an event ends, and from which handlers take time meanwhile. */
struct kymo_stretch {
    const uint64_t *taken_so_far;
    uint64_t since;
    /* The first item's data is to be its length. */
    bool gives_length;
    /* Filled in: what had been taken when the counter was read. */
    uint64_t taken;
};

/* Around a read of the counter. The second is false if a handler took time in between. */
KYMO_HOT void kymo_stretch_before(struct kymo_stretch *stretch)
{
    stretch->taken = KYMO_WITH_NESTING ? kymo_load_64(stretch->taken_so_far) : 0;
    kymo_order_for_handlers();
}

KYMO_HOT bool kymo_stretch_after(const struct kymo_stretch *stretch)
{
    kymo_order_for_handlers();
    return !KYMO_WITH_NESTING || kymo_load_64(stretch->taken_so_far) == stretch->taken;
}

KYMO_HOT uint64_t kymo_stretch_ticks(const struct kymo_stretch *stretch, uint64_t now)
{
    return kymo_ticks_between(stretch->since + stretch->taken, now);
}

/* A 32-bit item cannot hold every length. */
KYMO_HOT uintptr_t kymo_length_data(uint64_t ticks)
{
    return ticks < UINTPTR_MAX ? (uintptr_t)ticks : UINTPTR_MAX;
}

/* Reads the counter for a stretch whose end is not recorded. */
KYMO_HOT uint64_t kymo_stretch_counter(struct kymo_stretch *stretch)
{
    uint64_t now;

    do {
        kymo_stretch_before(stretch);
        now = kymo_port_counter();
    } while (!kymo_likely(kymo_stretch_after(stretch)));
    return now;
}

/*
 * Writes up to KYMO_BATCH_MAX items at one time, and returns that time. `stretch` may be NULL. With
 * no items it writes a mark if one is due.
 */
uint64_t kymo_ring_write(struct kymo_recorder *recorder, struct kymo_item *items, size_t count,
                         struct kymo_stretch *stretch);

/* Each ring's next event then repeats its writer and the run that it is in. */
void kymo_void_marks(const struct kymo_recorder *recorder);

#if KYMO_ON_FIRMWARE
#include "core/masked_ring.h"
#else

/*
 * Whether the ring's latest mark covers an event now. If a writer is changing the mark, the head
 * has moved since the claim and the commit will fail, so these loads need no order.
 */
static inline bool kymo_mark_covers(const struct kymo_recorder *recorder,
                                    const struct kymo_claim *claim)
{
    const struct kymo_ring_mark *mark = &claim->ring->marks[claim->head & 1];

    return kymo_likely(kymo_load_64(&mark->writer) == kymo_port_context()->writer) &&
           kymo_likely(claim->head < kymo_load_64(&mark->due)) &&
           kymo_likely(claim->now - kymo_load_64(&mark->anchor.counter) <
                       recorder->anchor_interval);
}

/* The hot path. False if nothing was written, and kymo_ring_write must do it. */
static inline bool kymo_ring_try_write(struct kymo_recorder *recorder, kymo_event event,
                                       uintptr_t data)
{
    struct kymo_claim claim;

    if (!kymo_likely(kymo_port_try_claim(recorder, &claim)))
        return false;
    if (kymo_likely(kymo_mark_covers(recorder, &claim)))
        return kymo_port_commit_one(recorder, &claim, event, data);
    kymo_port_abandon(&claim);
    return false;
}

/* The hot path for the first `count` of four items. False if nothing was written. */
KYMO_HOT bool kymo_ring_try_write_few(struct kymo_recorder *recorder,
                                      const struct kymo_item items[4], uint32_t count,
                                      uint64_t *now)
{
    struct kymo_claim claim;

    if (!kymo_likely(kymo_port_try_claim(recorder, &claim)))
        return false;
    *now = claim.now;
    if (kymo_likely(kymo_mark_covers(recorder, &claim)))
        return kymo_port_commit_few(recorder, &claim, items, count);
    kymo_port_abandon(&claim);
    return false;
}

#endif

/* kymo_ring_write for those, by the hot path if it can. */
KYMO_HOT uint64_t kymo_ring_write_few(struct kymo_recorder *recorder, struct kymo_item *items,
                                      uint32_t count)
{
    uint64_t now;

    return kymo_likely(kymo_ring_try_write_few(recorder, items, count, &now))
               ? now
               : kymo_ring_write(recorder, items, count, NULL);
}

#endif
