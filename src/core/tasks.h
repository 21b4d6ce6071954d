/*
 * Which node a task belongs to: a hash table that takes no lock. Each slot counts the tasks that
 * passed it, so a task that ends leaves nothing behind to slow later searches.
 */
#ifndef KYMO_CORE_TASKS_H
#define KYMO_CORE_TASKS_H

#include "core/recorder.h"

#define KYMO_SLOT_FREE 0u

/* In a slot's `passed`: one task whose home it is, and that found no place. */
#define KYMO_SLOT_REFUSED (1u << 12)

struct kymo_found_task {
    /* NULL unless the task is adopted. */
    struct kymo_task_slot *slot;
    uint32_t node;
};

KYMO_HOT uint32_t kymo_task_home(uint32_t set, uintptr_t task)
{
    /* Ids are often addresses or counts in steps, so mix twice to break up their pattern. */
    uint32_t hash = ((uint32_t)task ^ (uint32_t)((uint64_t)task >> 32) * 0x85ebca6bu) * 0x9e3779b1u;

    hash = ((hash ^ hash >> 16) + set) * 0x9e3779b1u;
    return hash ^ hash >> 15;
}

KYMO_HOT bool kymo_slot_holds(const struct kymo_task_slot *slot, uint32_t owner, uint32_t set,
                              uintptr_t task)
{
    return kymo_load(&slot->task) == task && owner != KYMO_SLOT_FREE && owner >> 16 == set;
}

struct kymo_found_task kymo_search_task(const struct kymo_recorder *recorder, uint32_t set,
                                        uintptr_t task);

KYMO_HOT struct kymo_found_task kymo_find_task(const struct kymo_recorder *recorder, uint32_t set,
                                               uintptr_t task)
{
    struct kymo_task_slot *slot = &recorder->tasks[kymo_task_home(set, task) & recorder->task_mask];
    /* Partner: insert, which stores the owner after the task. */
    uint32_t owner = kymo_load_acquire(&slot->owner);

    if (kymo_likely(kymo_slot_holds(slot, owner, set, task)))
        return (struct kymo_found_task){slot, owner & 0xffffu};
    if (kymo_load(&slot->passed) == 0)
        return (struct kymo_found_task){NULL, KYMO_NODE_UNNAMED};
    return kymo_search_task(recorder, set, task);
}

/* KYMO_NODE_UNNAMED lets go of the task. False, and counted, if the table is full. */
bool kymo_assign_task(uint32_t set, uintptr_t task, uint32_t node);

/* Under the port's lock. */
void kymo_tasks_inherit(struct kymo_recorder *recorder, struct kymo_recorder *previous);

#endif
