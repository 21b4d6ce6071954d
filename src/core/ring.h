/*
 * Writing to a ring: events, and the marks that give them a time, a thread and a task.
 *
 * A writer reads its ring's head, then the counter, and commits only if the head has not moved. So
 * times in a ring never go back, and the logic is plain C on every port.
 *
 * On Linux a thread goes by the ring that it had last, and the commit fails if rseq now gives it
 * another. One comparison each tells whether the ring's latest mark still names this thread, is
 * under 8 ms old, and is not due for its repeat 32 times a lap. If not, a new mark comes first. The
 * ring keeps two marks, and the head's low bit picks one, so a single store commits both the items
 * and the mark.
 */
#ifndef KYMO_CORE_RING_H
#define KYMO_CORE_RING_H

#include "core/recorder.h"

_Static_assert(KYMO_BATCH_MAX <= KYMO_UNTRUSTED_ITEMS, "readers must distrust a whole batch");

/* An interval that an event ends. Handlers that interrupt it add their time to `*taken_so_far`. */
struct kymo_interval {
    const uint64_t *taken_so_far;
    uint64_t since;
    /* Whether kymo_ring_write is to put the interval's length in the first item. */
    bool gives_length;
    /* The value of `*taken_so_far` when the counter was read. */
    uint64_t taken;
};

/* Call these around a read of the counter. The second is false if a handler ran in between. */
KYMO_HOT void kymo_interval_before(struct kymo_interval *interval)
{
    interval->taken = KYMO_WITH_NESTING ? kymo_load_64(interval->taken_so_far) : 0;
    kymo_order_for_handlers();
}

KYMO_HOT bool kymo_interval_after(const struct kymo_interval *interval)
{
    kymo_order_for_handlers();
    return !KYMO_WITH_NESTING || kymo_load_64(interval->taken_so_far) == interval->taken;
}

KYMO_HOT uint64_t kymo_interval_ticks(const struct kymo_interval *interval, uint64_t now)
{
    return kymo_ticks_between(interval->since + interval->taken, now);
}

/* A 32-bit item cannot hold every length. */
KYMO_HOT uintptr_t kymo_length_data(uint64_t ticks)
{
    return ticks < UINTPTR_MAX ? (uintptr_t)ticks : UINTPTR_MAX;
}

/* Reads the counter for an interval whose end is not recorded. */
KYMO_HOT uint64_t kymo_interval_counter(struct kymo_interval *interval)
{
    uint64_t now;

    do {
        kymo_interval_before(interval);
        now = kymo_port_counter();
    } while (!kymo_likely(kymo_interval_after(interval)));
    return now;
}

/*
 * Writes up to KYMO_BATCH_MAX items at one time, and returns that time. `interval` may be NULL.
 * With no items it writes a mark if one is due.
 */
uint64_t kymo_ring_write(struct kymo_recorder *recorder, struct kymo_item *items, size_t count,
                         struct kymo_interval *interval);

/* Makes each ring's next event write a new mark, which repeats its thread and its run. */
void kymo_invalidate_marks(const struct kymo_recorder *recorder);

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

/* The fast path. If it returns false it wrote nothing, and the caller uses kymo_ring_write. */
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

/* The same for the first `count` of four items. */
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

/* kymo_ring_write for up to four items, by the fast path where that works. */
KYMO_HOT uint64_t kymo_ring_write_few(struct kymo_recorder *recorder, struct kymo_item *items,
                                      uint32_t count)
{
    uint64_t now;

    return kymo_likely(kymo_ring_try_write_few(recorder, items, count, &now))
               ? now
               : kymo_ring_write(recorder, items, count, NULL);
}

#endif
