#include "core/tasks.h"

#include "core/catalog.h"
#include "core/errors.h"

/* In a table that is half full, about one search in 10^11 would need more. */
#define PROBES_MAX 128u

#define SLOT_CLAIMED UINT32_MAX

#pragma weak kymo_tracer_name_task

static struct kymo_task_slot *slot_at(const struct kymo_recorder *recorder, uint32_t place)
{
    return &recorder->tasks[place & recorder->task_mask];
}

/* Returns the slot's owner and sets `distance` from the home slot, or returns KYMO_SLOT_FREE. */
static uint32_t find(const struct kymo_recorder *recorder, uint32_t set, uintptr_t task,
                     uint32_t *distance)
{
    uint32_t home = kymo_task_home(set, task);

    for (*distance = 0; *distance < PROBES_MAX; ++*distance) {
        const struct kymo_task_slot *slot = slot_at(recorder, home + *distance);
        /* Partner: insert. */
        uint32_t owner = kymo_load_acquire(&slot->owner);

        if (kymo_slot_holds(slot, owner, set, task))
            return owner;
        if (kymo_load(&slot->passed) % KYMO_SLOT_REFUSED == 0)
            break;
    }
    return KYMO_SLOT_FREE;
}

struct kymo_found_task kymo_search_task(const struct kymo_recorder *recorder, uint32_t set,
                                        uintptr_t task)
{
    uint32_t home = kymo_task_home(set, task);
    uint32_t distance;
    uint32_t owner = find(recorder, set, task, &distance);

    if (owner != KYMO_SLOT_FREE)
        return (struct kymo_found_task){slot_at(recorder, home + distance), owner & 0xffffu};

    bool was_refused = kymo_load(&slot_at(recorder, home)->passed) >= KYMO_SLOT_REFUSED;

    return (struct kymo_found_task){NULL, was_refused ? KYMO_NODE_OTHER : KYMO_NODE_UNNAMED};
}

static void count_passes(const struct kymo_recorder *recorder, uint32_t home, uint32_t distance,
                         uint32_t change)
{
    for (uint32_t i = 0; i < distance; i++)
        kymo_port_add(&slot_at(recorder, home + i)->passed, change);
}

/* Adds or takes back one refusal, short of the ends of its range. */
static void count_refusal(struct kymo_task_slot *home, bool adds)
{
    uint32_t seen;

    do {
        seen = kymo_load(&home->passed);
        if (adds ? seen >= -KYMO_SLOT_REFUSED : seen < KYMO_SLOT_REFUSED)
            return;
    } while (!kymo_port_swap(&home->passed, seen,
                             adds ? seen + KYMO_SLOT_REFUSED : seen - KYMO_SLOT_REFUSED));
}

static bool insert(const struct kymo_recorder *recorder, uint32_t home, uintptr_t task,
                   uint32_t owner)
{
    for (uint32_t distance = 0; distance < PROBES_MAX && distance <= recorder->task_mask;
         distance++) {
        struct kymo_task_slot *slot = slot_at(recorder, home + distance);

        if (kymo_load(&slot->owner) == KYMO_SLOT_FREE &&
            kymo_port_swap(&slot->owner, KYMO_SLOT_FREE, SLOT_CLAIMED)) {
            count_passes(recorder, home, distance, 1);
            kymo_store(&slot->task, task);
            kymo_store_64(&slot->woken, 0);
            return kymo_port_swap(&slot->owner, SLOT_CLAIMED, owner);
        }
    }
    count_refusal(slot_at(recorder, home), true);
    return false;
}

static bool assign(const struct kymo_recorder *recorder, uint32_t set, uintptr_t task,
                   uint32_t node)
{
    uint32_t home = kymo_task_home(set, task);
    uint32_t owner = node != KYMO_NODE_UNNAMED ? set << 16 | node : KYMO_SLOT_FREE;

    for (;;) {
        uint32_t distance;
        uint32_t old = find(recorder, set, task, &distance);

        if (old == KYMO_SLOT_FREE && owner != KYMO_SLOT_FREE)
            return insert(recorder, home, task, owner);
        if (old == KYMO_SLOT_FREE) {
            count_refusal(slot_at(recorder, home), false);
            return true;
        }
        if (kymo_port_swap(&slot_at(recorder, home + distance)->owner, old, owner)) {
            if (owner == KYMO_SLOT_FREE)
                count_passes(recorder, home, distance, UINT32_MAX);
            return true;
        }
    }
}

bool kymo_assign_task(uint32_t set, uintptr_t task, uint32_t node)
{
    for (struct kymo_recorder *recorder; (recorder = kymo_registry()) != NULL;) {
        bool assigned = assign(recorder, set, task, node);
        kymo_port_hold hold;

        /* Partner: kymo_tasks_inherit. Either its copy has the change, or this sees the flag. */
        if (__atomic_load_n(&recorder->superseded, __ATOMIC_SEQ_CST) == 0) {
            if (!assigned)
                kymo_count_shortfall(recorder, KYMO_SHORT_OF_TASKS);
            return assigned;
        }
        /* The successor is in place once the lock is free. */
        kymo_port_lock(&hold);
        kymo_port_unlock(&hold);
    }
    return false;
}

int kymo_node_adopt(kymo_node *node, uintptr_t task)
{
    const char *name = kymo_node_name(node);

    if (name == NULL)
        return -KYMO_EINVAL;
    if (KYMO_WITH_TRACER_NAMES && kymo_tracer_name_task != NULL)
        kymo_tracer_name_task(task, name);
    if (!KYMO_WITH_ACCOUNTING)
        return 0;
    return kymo_assign_task(kymo_handle_set(node), task, kymo_handle_index(node)) ? 0
                                                                                  : -KYMO_ENOSPC;
}

void kymo_tasks_inherit(struct kymo_recorder *recorder, struct kymo_recorder *previous)
{
    kymo_port_add(&previous->superseded, 1);
    for (uint32_t i = 0; i <= previous->task_mask; i++) {
        const struct kymo_task_slot *slot = &previous->tasks[i];
        uint32_t owner = __atomic_load_n(&slot->owner, __ATOMIC_SEQ_CST);

        if (owner != KYMO_SLOT_FREE && owner != SLOT_CLAIMED &&
            !assign(recorder, owner >> 16, kymo_load(&slot->task), owner & 0xffffu))
            kymo_count_shortfall(recorder, KYMO_SHORT_OF_TASKS);
    }
}
