/* Writing to a ring: events, and the marks that give them a time, a thread and a task. */
#ifndef KYMO_CORE_RING_H
#define KYMO_CORE_RING_H

#include "core/recorder.h"

_Static_assert(KYMO_BATCH_MAX <= KYMO_UNTRUSTED_ITEMS, "readers must distrust a whole batch");

/*
 * Whether the ring's latest mark covers an event now. If a writer is changing the mark, the head
 * has moved since the claim and the commit will fail, so these loads need no order.
 */
static inline bool kymo_mark_covers(const struct kymo_recorder *recorder,
                                    const struct kymo_claim *claim)
{
    const struct kymo_ring_mark *mark = &claim->ring->marks[claim->head & 1];

    return kymo_load_64(&mark->writer) == kymo_port_context()->writer &&
           claim->head < kymo_load_64(&mark->due) &&
           claim->now - kymo_load_64(&mark->anchor.counter) < recorder->anchor_interval;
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

/*
 * Writes up to KYMO_BATCH_MAX items at one time, and returns that time. With `run`, the first
 * item's data becomes the length of that executor's open run. With no items it writes a mark if one
 * is due.
 */
uint64_t kymo_ring_write(struct kymo_recorder *recorder, struct kymo_item *items, size_t count,
                         const struct kymo_executor_entry *run);

#endif
