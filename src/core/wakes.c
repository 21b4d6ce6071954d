#include "core/wakes.h"

#include "core/catalog.h"
#include "core/classes.h"
#include "core/high_water.h"
#include "core/nesting.h"
#include "core/ring.h"
#include "core/task_states.h"
#include "core/tasks.h"

#if KYMO_WITH_ACCOUNTING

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
    if (is_first) {
        uint64_t *shown = kymo_shown_wake(recorder, found.slot);

        /* A low half of zero would mean "not woken", so it becomes a tick later. */
        now += sizeof(uintptr_t) == 4 && (uint16_t)now == 0;
        if (shown != NULL && kymo_load_64(shown) == 0)
            kymo_store_64(shown, now << KYMO_WAKER_BITS | found.node);
        kymo_set_woken(found.slot, now << KYMO_WAKER_BITS | kymo_running_node(recorder));
    }
    if (kymo_load(&kymo_table_hooks) != NULL)
        kymo_table_hooks->wake(kymo_task_key(kymo_handle_set(executor), task), found.node);
}

/* Fills in the items of a wake-up, and returns their number. */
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

__attribute__((noinline)) static void wake_slow(struct kymo_task_slot *slot,
                                                const struct kymo_task_slot *waker, kymo_event also,
                                                uintptr_t data)
{
    struct kymo_recorder *recorder = kymo_running();
    struct kymo_item items[4] = {{0}};
    uint32_t count = list_wake(items, slot, also, data);

    if (recorder == NULL)
        return;

    uint64_t now = kymo_is_on(KYMO_RUN_EVENTS) ? kymo_ring_write_few(recorder, items, count)
                                               : kymo_port_counter();

    kymo_store_64(&slot->woken,
                  now << KYMO_WAKER_BITS |
                      (waker != NULL ? kymo_load(&waker->owner) : kymo_running_node(recorder)));
}

KYMO_HOT bool wake_fast(struct kymo_recorder *recorder, struct kymo_task_slot *slot,
                        const struct kymo_task_slot *waker, kymo_event also, uintptr_t data)
{
    struct kymo_item items[4] = {{0}};
    uint32_t count = list_wake(items, slot, also, data);
    uint64_t now;

    if (!kymo_ring_try_write_few(recorder, items, count, &now))
        return false;
    kymo_store_64(&slot->woken, now << KYMO_WAKER_BITS | kymo_load(&waker->owner));
    return true;
}

KYMO_HOT void wake(struct kymo_task_slot *slot, const struct kymo_task_slot *waker, kymo_event also,
                   uintptr_t data)
{
    struct kymo_recorder *recorder = kymo_running();

    if (!kymo_likely(recorder != NULL && waker != NULL && kymo_is_on(KYMO_RUN_EVENTS) &&
                     wake_fast(recorder, slot, waker, also, data)))
        wake_slow(slot, waker, also, data);
}

/* This is out of line, so that a plain wake-up has fewer registers to save. */
__attribute__((noinline)) static void wake_with_event(struct kymo_task_slot *slot,
                                                      const struct kymo_task_slot *waker,
                                                      kymo_event also, uintptr_t data)
{
    /* This tells the compiler the number of items, so that it keeps them in registers. */
    if (also == KYMO_EVENT_EMPTY)
        __builtin_unreachable();
    wake(slot, waker, also, data);
}

void kymo_wake_slot_(struct kymo_task_slot *slot, const struct kymo_task_slot *waker,
                     kymo_event also, uintptr_t data)
{
    if (also == KYMO_EVENT_EMPTY)
        wake(slot, waker, KYMO_EVENT_EMPTY, 0);
    else
        wake_with_event(slot, waker, also, data);
}

void kymo_note_migration_(uint32_t from, uint32_t to)
{
    struct kymo_recorder *recorder = kymo_running();

    if (recorder != NULL && kymo_is_on(KYMO_RUN_EVENTS))
        kymo_ring_write(recorder, &(struct kymo_item){KYMO_OWN_MIGRATE, from << 16 | to}, 1, NULL);
}

KYMO_OUT_OF_LINE void bill_delay(struct kymo_recorder *recorder, uint32_t executor, uint32_t node,
                                 uint64_t woken, uint64_t now)
{
    uint64_t ticks = kymo_ticks_since_wake(woken, now);
    uint32_t number = kymo_cell_for(recorder, executor, node);

    kymo_add_wake(&kymo_view(recorder)->cells[number], ticks);
    if (kymo_view(recorder)->histograms != NULL)
        kymo_count_in(&kymo_view(recorder)
                           ->histograms[number]
                           .wake_delays[kymo_bucket_of_ticks(recorder, ticks)]);
    if (ticks >= kymo_fixed(recorder)->long_ticks &&
        kymo_count_long(recorder, KYMO_LONG_WAITS, ticks))
        kymo_keep_longest(recorder, KYMO_LONG_WAITS,
                          &(struct kymo_holdup){.key = kymo_run_key(executor, node),
                                                .ticks = ticks,
                                                .end_uptime = kymo_uptime_at(recorder, now),
                                                .waker = (uint16_t)woken});
}

void kymo_bill_wake(struct kymo_recorder *recorder, uint32_t executor, uint32_t node,
                    struct kymo_task_slot *slot, uint64_t now)
{
    uint64_t woken = kymo_load_64(&slot->woken);
    uint64_t ticks = kymo_ticks_since_wake(woken, now);

    kymo_hide_wake(recorder, slot);
    if (sizeof(uintptr_t) == 8)
        kymo_store_64(&slot->woken, 0);
    else
        kymo_store(kymo_low_half(&slot->woken), 0);
    /* Adoptions outlast a restart or a fork, so this wake-up may be from an older recording. */
    if (kymo_unlikely(ticks > now - kymo_view(recorder)->header->started.counter))
        return;
    bill_delay(recorder, executor, node, woken, now);
}

#endif
