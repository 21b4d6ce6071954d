/*
 * Which node a task belongs to: a lock-free hash table with linear probing. Each slot counts the
 * tasks that probed past it, so a task that ends leaves no tombstone to slow later searches.
 */
#ifndef KYMO_CORE_TASKS_H
#define KYMO_CORE_TASKS_H

#include "core/catalog.h"

#define KYMO_SLOT_FREE 0u

/* In a table that is half full, about one search in 10^11 would need more. */
#define KYMO_PROBES_MAX 128u

/* Added to a slot's `passed` for each task that hashes to it and found no free slot. */
#define KYMO_SLOT_REFUSED (1u << 12)

struct kymo_found_task {
    /* NULL unless the task is adopted. */
    struct kymo_task_slot *slot;
    uint32_t node;
};

/* Ids are often addresses or counts in steps, so mix twice to break up their pattern. */
KYMO_HOT uint32_t kymo_task_home(const struct kymo_recorder *recorder, uint32_t set, uintptr_t task)
{
    const uintptr_t factor = (uintptr_t)UINT64_C(0xd6e8feb86659fd93);
    const unsigned half = 4 * sizeof task;
    uintptr_t hash = task * factor;

    hash = ((hash ^ hash >> half) + set) * factor;
    /* Where the size is a constant, the top bits take one shift and no mask. */
    if (KYMO_ON_FIRMWARE)
        return (uint32_t)(hash >> (2 * half - 32)) >>
               __builtin_clz(kymo_fixed(recorder)->task_mask | 1);
    return (uint32_t)(half == 32 ? hash >> half : hash ^ hash >> half);
}

KYMO_HOT struct kymo_task_slot *kymo_slot_at(const struct kymo_recorder *recorder, uint32_t place)
{
    return &kymo_fixed(recorder)->tasks[place & kymo_fixed(recorder)->task_mask];
}

KYMO_HOT struct kymo_found_task kymo_search_tasks(const struct kymo_recorder *recorder,
                                                  uint32_t set, uintptr_t task)
{
    uint32_t home = kymo_task_home(recorder, set, task);

    for (uint32_t place = home; place - home < KYMO_PROBES_MAX; place++) {
        struct kymo_task_slot *slot = kymo_slot_at(recorder, place);
        /* Partner: insert, which stores the owner after the task. */
        uint32_t node = kymo_load_acquire(&slot->owner) ^ set << 16;

        if (kymo_likely(kymo_load(&slot->task) == task && node - 1 < UINT16_MAX))
            return (struct kymo_found_task){slot, node};
        if (kymo_load(&slot->passed) % KYMO_SLOT_REFUSED == 0)
            break;
    }

    bool was_refused = kymo_load(&kymo_slot_at(recorder, home)->passed) >= KYMO_SLOT_REFUSED;

    return (struct kymo_found_task){NULL, was_refused ? KYMO_NODE_OTHER : KYMO_NODE_UNNAMED};
}

#if KYMO_ON_FIRMWARE
/* Firmware has flash for only one copy of the search. */
struct kymo_found_task kymo_find_static_task(uint32_t set, uintptr_t task);
#define kymo_find_task(recorder, set, task) ((void)(recorder), kymo_find_static_task(set, task))
#else
#define kymo_find_task kymo_search_tasks
#endif

/* kymo_find_task for a caller that has the task's first slot, which is where most tasks are. */
KYMO_HOT struct kymo_found_task kymo_find_task_at(const struct kymo_recorder *recorder,
                                                  struct kymo_task_slot *home, uint32_t set,
                                                  uintptr_t task)
{
    /* Partner: insert, as above. */
    uint32_t node = kymo_load_acquire(&home->owner) ^ set << 16;

    if (kymo_likely(kymo_load(&home->task) == task && node - 1 < UINT16_MAX))
        return (struct kymo_found_task){home, node};
    return kymo_find_task(recorder, set, task);
}

/*
 * A 32-bit target goes by the low half of `woken` alone, which is stored last, so neither an
 * interrupt nor another core finds half a wake-up.
 */
KYMO_HOT bool kymo_is_woken(const struct kymo_task_slot *slot)
{
    return sizeof(uintptr_t) == 8 ? kymo_load_64(&slot->woken) != 0
                                  : kymo_load_acquire(kymo_low_half(&slot->woken)) != 0;
}

KYMO_HOT void kymo_set_woken(struct kymo_task_slot *slot, uint64_t woken)
{
    if (sizeof(uintptr_t) == 8) {
        kymo_store_64(&slot->woken, woken);
        return;
    }
    kymo_store_64(&slot->woken, woken >> 32 << 32);
    /* Partner: kymo_is_woken. */
    kymo_store_release(kymo_low_half(&slot->woken), (uint32_t)woken);
}

/*
 * A wake-up that no run follows is shown in the region. Tasks share its words, and the one that has
 * waited longest keeps it. A fiber's slot, which is not in the table, has none.
 */
KYMO_HOT uint64_t *kymo_shown_wake(const struct kymo_recorder *recorder,
                                   const struct kymo_task_slot *slot)
{
    uintptr_t offset = (uintptr_t)slot - (uintptr_t)kymo_fixed(recorder)->tasks;
    uint32_t rows = kymo_view(recorder)->shape.rows[KYMO_TABLE_WAKES];

    return rows != 0 && offset <= kymo_fixed(recorder)->task_mask * sizeof *slot
               ? (uint64_t *)kymo_view(recorder)->tables[KYMO_TABLE_WAKES] +
                     ((offset / sizeof *slot) & (rows - 1))
               : NULL;
}

/* Call it before the slot's wake-up is cleared. */
KYMO_HOT void kymo_hide_wake(const struct kymo_recorder *recorder,
                             const struct kymo_task_slot *slot)
{
    uint64_t *shown = kymo_shown_wake(recorder, slot);

    if (shown != NULL && (kymo_load_64(shown) ^ kymo_load_64(&slot->woken)) >> 16 == 0)
        kymo_store_64(shown, 0);
}

/* Returns the fiber's own slot if this executor is running a fiber or about to, or else NULL. */
static inline struct kymo_task_slot *kymo_fiber_slot(uint32_t executor)
{
    if (KYMO_ON_FIRMWARE)
        return NULL;

    const struct kymo_context *context = kymo_port_context();

    return kymo_handle_index(context->fiber_executor) == executor ? context->fiber_slot : NULL;
}

static inline struct kymo_found_task kymo_find_run(const struct kymo_recorder *recorder,
                                                   uint32_t executor, uint32_t set, uintptr_t task)
{
    struct kymo_task_slot *slot = kymo_fiber_slot(executor);

    return slot != NULL && slot->task == task
               ? (struct kymo_found_task){slot, kymo_load(&slot->owner)}
               : kymo_find_task(recorder, set, task);
}

/* The data of RUN_END. */
KYMO_HOT uintptr_t kymo_end_data(uint32_t key, uint32_t reason)
{
    return (uintptr_t)((uint64_t)reason << 32 | key);
}

/*
 * Gives a task to a node, or with KYMO_NODE_UNNAMED removes it. If the table is full, this counts a
 * shortfall and returns false.
 */
bool kymo_assign_task(uint32_t set, uintptr_t task, uint32_t node);

/* Copies the adoptions of an older recorder. Call it under the port's lock. */
void kymo_tasks_inherit(struct kymo_recorder *recorder, struct kymo_recorder *previous);

#endif
