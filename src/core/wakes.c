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
    bool is_first = found.slot != NULL && !kymo_is_woken(found.slot);
    uint64_t now = 0;

    if (kymo_is_on(KYMO_RUN_EVENTS)) {
        struct kymo_item items[KYMO_ON_FIRMWARE ? 2 : 4] = {{KYMO_OWN_RUN_TASK, task},
                                                            {KYMO_OWN_WAKE, found.node}};

        now = kymo_ring_write_few(recorder, items, 2);
    } else if (is_first) {
        now = kymo_port_counter();
    }
    if (is_first)
        kymo_set_woken(found.slot, now << WAKER_BITS | kymo_running_node(recorder));
}

/* Returns how many there are. */
KYMO_HOT uint32_t list_wake(struct kymo_item items[4], const struct kymo_task_slot *slot,
                            kymo_event also, uintptr_t data)
{
    uint32_t count = 0;

    if (also != KYMO_EVENT_EMPTY)
        items[count++] = (struct kymo_item){also, data};
    items[count++] = (struct kymo_item){KYMO_OWN_RUN_TASK, slot->task};
    items[count++] = (struct kymo_item){KYMO_OWN_WAKE, kymo_load(&slot->owner)};
    return count;
}

__attribute__((noinline)) static void wake_anyhow(struct kymo_task_slot *slot,
                                                  const struct kymo_task_slot *waker,
                                                  kymo_event also, uintptr_t data)
{
    struct kymo_recorder *recorder = kymo_running();
    struct kymo_item items[4] = {{0}};
    uint32_t count = list_wake(items, slot, also, data);

    if (recorder == NULL)
        return;

    uint64_t now = kymo_is_on(KYMO_RUN_EVENTS) ? kymo_ring_write_few(recorder, items, count)
                                               : kymo_port_counter();

    kymo_store_64(&slot->woken, now << WAKER_BITS | (waker != NULL ? kymo_load(&waker->owner)
                                                                   : kymo_running_node(recorder)));
}

KYMO_HOT bool wake_quickly(struct kymo_recorder *recorder, struct kymo_task_slot *slot,
                           const struct kymo_task_slot *waker, kymo_event also, uintptr_t data)
{
    struct kymo_item items[4] = {{0}};
    uint32_t count = list_wake(items, slot, also, data);
    uint64_t now;

    if (!kymo_ring_try_write_few(recorder, items, count, &now))
        return false;
    kymo_store_64(&slot->woken, now << WAKER_BITS | kymo_load(&waker->owner));
    return true;
}

void kymo_wake_slot_(struct kymo_task_slot *slot, const struct kymo_task_slot *waker,
                     kymo_event also, uintptr_t data)
{
    struct kymo_recorder *recorder = kymo_running();

    /* Twice, so that each has its items in registers. */
    if (!kymo_likely(recorder != NULL && waker != NULL && kymo_is_on(KYMO_RUN_EVENTS) &&
                     (also == KYMO_EVENT_EMPTY
                          ? wake_quickly(recorder, slot, waker, KYMO_EVENT_EMPTY, 0)
                          : wake_quickly(recorder, slot, waker, also, data))))
        wake_anyhow(slot, waker, also, data);
}

void kymo_note_migration_(uint32_t from, uint32_t to)
{
    struct kymo_recorder *recorder = kymo_running();

    if (recorder != NULL && kymo_is_on(KYMO_RUN_EVENTS))
        kymo_ring_write(recorder, &(struct kymo_item){KYMO_OWN_MIGRATE, from << 16 | to}, 1, NULL);
}

KYMO_HOT void add_wake(const struct kymo_recorder *recorder, uint32_t number, uint64_t ticks)
{
    struct kymo_cell *cell = &kymo_view(recorder)->cells[number];
    uint32_t version = kymo_next_version(&cell->wake_version);
    const struct kymo_wake_totals *old = &cell->wake_copies[~version & 1];
    struct kymo_wake_totals *next = &cell->wake_copies[version & 1];

    kymo_store_64(&next->wakes, old->wakes + 1);
    kymo_store_64(&next->ticks, old->ticks + ticks);
    kymo_store_64(&next->max_ticks, ticks > old->max_ticks ? ticks : old->max_ticks);
    /* Partner: kymo_read_committed. */
    kymo_store_release(&cell->wake_version, version);
}

KYMO_HOT uint64_t ticks_since(uint64_t woken, uint64_t now)
{
    /* Signed, since another processor's counter may be a little ahead. */
    int64_t difference = (int64_t)((now << WAKER_BITS) - (woken >> WAKER_BITS << WAKER_BITS));

    return difference > 0 ? (uint64_t)difference >> WAKER_BITS : 0;
}

KYMO_ASIDE void bill_anyhow(struct kymo_recorder *recorder, uint32_t executor, uint32_t node,
                            uint64_t woken, uint64_t now)
{
    uint64_t ticks = ticks_since(woken, now);
    uint32_t number = kymo_cell_for(recorder, executor, node);

    add_wake(recorder, number, ticks);
    if (kymo_view(recorder)->histograms != NULL)
        kymo_count_in(&kymo_view(recorder)
                           ->histograms[number]
                           .wake_delays[kymo_bucket_of_ticks(recorder, ticks)]);
    if (ticks >= kymo_fixed(recorder)->long_ticks &&
        kymo_count_holdup(recorder, KYMO_LONG_WAITS, ticks))
        kymo_keep_holdup(recorder, KYMO_LONG_WAITS,
                         &(struct kymo_holdup){.key = kymo_run_key(executor, node),
                                               .ticks = ticks,
                                               .end_uptime = kymo_uptime_at(recorder, now),
                                               .waker = (uint16_t)woken});
}

void kymo_bill_wake(struct kymo_recorder *recorder, uint32_t executor, uint32_t node,
                    struct kymo_task_slot *slot, uint64_t now)
{
    uint64_t woken = kymo_load_64(&slot->woken);
    uint64_t ticks = ticks_since(woken, now);
    uint32_t number = kymo_linked_cell(recorder, executor, node);

    if (sizeof(uintptr_t) == 8)
        kymo_store_64(&slot->woken, 0);
    else
        kymo_store(kymo_low_half(&slot->woken), 0);
    /* Adoptions outlast a restart and a fork, and with them the wake-ups from before. */
    if (kymo_unlikely(ticks > now - kymo_view(recorder)->header->started.counter))
        return;
    /* What follows is only a short cut, which firmware has no room for. */
    if (KYMO_ON_FIRMWARE ||
        kymo_unlikely(ticks >= kymo_fixed(recorder)->long_ticks ||
                      kymo_view(recorder)->cells[number].tag != kymo_run_key(executor, node) + 1)) {
        bill_anyhow(recorder, executor, node, woken, now);
        return;
    }
    add_wake(recorder, number, ticks);
    if (kymo_view(recorder)->histograms != NULL)
        kymo_count_in(&kymo_view(recorder)
                           ->histograms[number]
                           .wake_delays[kymo_bucket_quickly(recorder, ticks)]);
}

#endif
