#include "core/wakes.h"

#include "core/catalog.h"
#include "core/classes.h"
#include "core/holdups.h"
#include "core/nesting.h"
#include "core/ring.h"
#include "core/tasks.h"

#if KYMO_WITH_ACCOUNTING

#define WAKER_BITS 16u

void kymo_on_wake(kymo_executor *executor, uintptr_t task)
{
    struct kymo_recorder *recorder = kymo_running();

    if (recorder == NULL || executor == NULL)
        return;

    struct kymo_found_task found = kymo_find_task(recorder, kymo_handle_set(executor), task);
    bool is_first = found.slot != NULL && kymo_load_64(&found.slot->woken) == 0;
    uint64_t now = 0;

    if (kymo_is_on(KYMO_RUN_EVENTS)) {
        struct kymo_item items[4] = {{KYMO_OWN_RUN_TASK, task}, {KYMO_OWN_WAKE, found.node}};

        now = kymo_ring_write_few(recorder, items, 2);
    } else if (is_first) {
        now = kymo_port_counter();
    }
    if (is_first)
        kymo_store_64(&found.slot->woken, now << WAKER_BITS | kymo_running_node(recorder));
}

void kymo_bill_wake(struct kymo_recorder *recorder, uint32_t executor, uint32_t node,
                    struct kymo_task_slot *slot, uint64_t now)
{
    uint64_t woken = kymo_load_64(&slot->woken);
    /* Signed, since another processor's counter may be a little ahead. */
    int64_t difference = (int64_t)((now << WAKER_BITS) - (woken >> WAKER_BITS << WAKER_BITS));
    uint64_t ticks = difference > 0 ? (uint64_t)difference >> WAKER_BITS : 0;

    kymo_store_64(&slot->woken, 0);
    /* Adoptions outlast a restart and a fork, and with them the wake-ups from before. */
    if (ticks > now - recorder->view.header->started.counter)
        return;

    uint32_t number = kymo_cell_for(recorder, executor, node);
    struct kymo_cell *cell = &recorder->view.cells[number];
    uint32_t version = kymo_next_version(&cell->wake_version);
    const struct kymo_wake_totals *old = &cell->wake_copies[~version & 1];
    struct kymo_wake_totals *next = &cell->wake_copies[version & 1];

    kymo_store_64(&next->wakes, old->wakes + 1);
    kymo_store_64(&next->ticks, old->ticks + ticks);
    kymo_store_64(&next->max_ticks, ticks > old->max_ticks ? ticks : old->max_ticks);
    /* Partner: kymo_read_committed. */
    kymo_store_release(&cell->wake_version, version);
    if (recorder->view.histograms != NULL)
        kymo_count_in(
            &recorder->view.histograms[number].wake_delays[kymo_bucket_of_ticks(recorder, ticks)]);
    if (kymo_unlikely(ticks >= recorder->long_ticks) &&
        kymo_count_holdup(recorder, KYMO_LONG_WAITS, ticks))
        kymo_keep_holdup(recorder, KYMO_LONG_WAITS,
                         &(struct kymo_holdup){.key = kymo_run_key(executor, node),
                                               .ticks = ticks,
                                               .end_uptime = kymo_uptime_at(recorder, now),
                                               .waker = (uint16_t)woken});
}

#endif
