/*
 * The delay from a task's wake-up to its run.
 *
 * - The report names the nodes that ran during a long wake delay, from the events of that time. If
 *   a run was under way at the wake-up and was also preempted, its share is estimated in
 *   proportion. Once those events are overwritten, the report uses the kept long runs and passes
 *   instead.
 */
#ifndef KYMO_CORE_WAKES_H
#define KYMO_CORE_WAKES_H

#include "core/tasks.h"
#include "core/totals.h"

#define KYMO_WAKER_BITS 16u

/* Bills the wake delay of a task that was woken, and begins a run at `now`. */
void kymo_bill_wake(struct kymo_recorder *recorder, uint32_t executor, uint32_t node,
                    struct kymo_task_slot *slot, uint64_t now);

KYMO_HOT void kymo_add_wake(struct kymo_cell *cell, uint64_t ticks)
{
    uint32_t version = kymo_next_version(&cell->wake_version);
    const struct kymo_wake_totals *old = &cell->wake_copies[~version & 1];
    struct kymo_wake_totals *next = &cell->wake_copies[version & 1];

    kymo_store_64(&next->wakes, old->wakes + 1);
    kymo_store_64(&next->ticks, old->ticks + ticks);
    kymo_store_64(&next->max_ticks, ticks > old->max_ticks ? ticks : old->max_ticks);
    /* Partner: kymo_read_committed. */
    kymo_store_release(&cell->wake_version, version);
}

KYMO_HOT uint64_t kymo_ticks_since_wake(uint64_t woken, uint64_t now)
{
    /* Signed, since another processor's counter may be a little ahead. */
    int64_t difference =
        (int64_t)((now << KYMO_WAKER_BITS) - (woken >> KYMO_WAKER_BITS << KYMO_WAKER_BITS));

    return difference > 0 ? (uint64_t)difference >> KYMO_WAKER_BITS : 0;
}

/* kymo_bill_wake with its common case inline, which saves about 50 instructions on x86-64. */
KYMO_HOT void kymo_bill_wake_fast(struct kymo_recorder *recorder, uint32_t executor, uint32_t node,
                                  struct kymo_task_slot *slot, uint64_t now)
{
    const struct kymo_region_view *view = kymo_view(recorder);
    uint64_t ticks = kymo_ticks_since_wake(kymo_load_64(&slot->woken), now);
    uint32_t number = kymo_linked_cell(recorder, executor, node);

    if (kymo_unlikely(ticks >= recorder->long_ticks ||
                      ticks > now - view->header->started.counter ||
                      view->cells[number].tag != kymo_run_key(executor, node) + 1)) {
        kymo_bill_wake(recorder, executor, node, slot, now);
        return;
    }
    kymo_hide_wake(recorder, slot);
    kymo_store_64(&slot->woken, 0);
    kymo_add_wake(&view->cells[number], ticks);
    if (view->histograms != NULL)
        kymo_count_in(&view->histograms[number].wake_delays[kymo_bucket_fast(recorder, ticks)]);
}

#endif
