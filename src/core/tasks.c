#include "core/tasks.h"

#include "core/catalog.h"
#include "core/errors.h"

/* In a table that is half full, about one search in 10^11 would need more. */
#define PROBES_MAX 128u

_Static_assert(KYMO_SLOT_FREE == KYMO_NODE_UNNAMED, "a free slot reads as no node");

static uint32_t home_of(uintptr_t task)
{
    /* Ids are often addresses or counts in steps, so mix twice to break up their pattern. */
    uint32_t hash = ((uint32_t)task ^ (uint32_t)((uint64_t)task >> 32) * 0x85ebca6bu) * 0x9e3779b1u;

    hash = (hash ^ hash >> 16) * 0x9e3779b1u;
    return hash ^ hash >> 15;
}

static struct kymo_task_slot *slot_at(const struct kymo_region_view *view, uint32_t place)
{
    return &view->tasks[place & (view->shape.task_slots - 1)];
}

static bool holds_task(uint32_t node)
{
    return node != KYMO_SLOT_FREE && node != KYMO_SLOT_CLAIMED;
}

/* Returns the task's node and sets `distance` from its home slot, or returns KYMO_SLOT_FREE. */
static uint32_t find(const struct kymo_region_view *view, uintptr_t task, uint32_t *distance)
{
    uint32_t home = home_of(task);

    for (*distance = 0; *distance < PROBES_MAX; ++*distance) {
        const struct kymo_task_slot *slot = slot_at(view, home + *distance);
        /* Partner: insert, which stores the node after the task. */
        uint32_t node = kymo_load_acquire(&slot->node);

        if (holds_task(node) && kymo_load_64(&slot->task) == task)
            return node;
        if (kymo_load(&slot->passed) == 0)
            break;
    }
    return KYMO_SLOT_FREE;
}

static void count_passes(const struct kymo_region_view *view, uint32_t home, uint32_t distance,
                         uint32_t change)
{
    for (uint32_t i = 0; i < distance; i++)
        kymo_port_add(&slot_at(view, home + i)->passed, change);
}

static bool insert(const struct kymo_region_view *view, uintptr_t task, uint32_t node)
{
    uint32_t home = home_of(task);

    for (uint32_t distance = 0; distance < PROBES_MAX; distance++) {
        struct kymo_task_slot *slot = slot_at(view, home + distance);

        if (kymo_load(&slot->node) == KYMO_SLOT_FREE &&
            kymo_port_swap(&slot->node, KYMO_SLOT_FREE, KYMO_SLOT_CLAIMED)) {
            count_passes(view, home, distance, 1);
            kymo_store_64(&slot->task, task);
            return kymo_port_swap(&slot->node, KYMO_SLOT_CLAIMED, node);
        }
    }
    return false;
}

/* Gives the task to `node`, or with KYMO_SLOT_FREE to none. False if the table is full. */
static bool assign(const struct kymo_region_view *view, uintptr_t task, uint32_t node)
{
    for (;;) {
        uint32_t distance;
        uint32_t old = find(view, task, &distance);

        if (old == KYMO_SLOT_FREE)
            return node == KYMO_SLOT_FREE || insert(view, task, node);
        if (kymo_port_swap(&slot_at(view, home_of(task) + distance)->node, old, node)) {
            if (node == KYMO_SLOT_FREE)
                count_passes(view, home_of(task), distance, UINT32_MAX);
            return true;
        }
    }
}

static bool assign_in_registry(uintptr_t task, uint32_t node)
{
    for (;;) {
        struct kymo_recorder *recorder = kymo_registry();
        bool assigned = assign(&recorder->view, task, node);
        kymo_port_hold hold;

        /* Partner: kymo_tasks_inherit. Either its copy has the change, or this sees the flag. */
        if (__atomic_load_n(&recorder->superseded, __ATOMIC_SEQ_CST) == 0)
            return assigned;
        /* The successor is in place once the lock is free. */
        kymo_port_lock(&hold);
        kymo_port_unlock(&hold);
    }
}

uint32_t kymo_task_node(const struct kymo_recorder *recorder, uintptr_t task)
{
    uint32_t distance;

    return find(&recorder->view, task, &distance);
}

void kymo_task_forget(uintptr_t task)
{
    if (kymo_registry() != NULL)
        assign_in_registry(task, KYMO_SLOT_FREE);
}

int kymo_node_adopt(kymo_node *node, uintptr_t task)
{
    struct kymo_recorder *recorder = kymo_registry();
    uint32_t index = kymo_handle_index(node);

    if (recorder == NULL || index >= kymo_load(&recorder->view.header->node_count))
        return -KYMO_EINVAL;
    if (assign_in_registry(task, index))
        return 0;
    kymo_count_shortfall(recorder, KYMO_SHORT_OF_TASKS);
    return -KYMO_ENOSPC;
}

void kymo_tasks_inherit(struct kymo_recorder *recorder, struct kymo_recorder *previous)
{
    kymo_port_add(&previous->superseded, 1);
    for (uint32_t i = 0; i < previous->view.shape.task_slots; i++) {
        const struct kymo_task_slot *slot = &previous->view.tasks[i];
        uint32_t node = __atomic_load_n(&slot->node, __ATOMIC_SEQ_CST);

        if (holds_task(node) &&
            !assign(&recorder->view, (uintptr_t)kymo_load_64(&slot->task), node))
            kymo_count_shortfall(recorder, KYMO_SHORT_OF_TASKS);
    }
}
