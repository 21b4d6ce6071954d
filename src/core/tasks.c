#include "core/tasks.h"

#include "core/catalog.h"
#include "core/errors.h"
#include "core/task_states.h"

#define SLOT_CLAIMED UINT32_MAX

#pragma weak kymo_tracer_name_task

#if KYMO_ON_FIRMWARE
struct kymo_found_task kymo_find_static_task(uint32_t set, uintptr_t task)
{
    return kymo_search_tasks(NULL, set, task);
}
#endif

static void count_probes(const struct kymo_recorder *recorder, uint32_t home, uint32_t distance,
                         uint32_t change)
{
    for (uint32_t i = 0; i < distance; i++)
        kymo_port_add(&kymo_slot_at(recorder, home + i)->passed, change);
}

/* Counts a task that found no slot, or uncounts one. The count saturates at both ends. */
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
    for (uint32_t distance = 0;
         distance < KYMO_PROBES_MAX && distance <= kymo_fixed(recorder)->task_mask; distance++) {
        struct kymo_task_slot *slot = kymo_slot_at(recorder, home + distance);

        if (kymo_load(&slot->owner) == KYMO_SLOT_FREE &&
            kymo_port_swap(&slot->owner, KYMO_SLOT_FREE, SLOT_CLAIMED)) {
            count_probes(recorder, home, distance, 1);
            kymo_store(&slot->task, task);
            kymo_store_64(&slot->woken, 0);
            return kymo_port_swap(&slot->owner, SLOT_CLAIMED, owner);
        }
    }
    count_refusal(kymo_slot_at(recorder, home), true);
    return false;
}

/* Threads or handlers that adopt one task at once may each give it a slot, so all are freed. */
static void release(const struct kymo_recorder *recorder, uint32_t set, uintptr_t task)
{
    uint32_t home = kymo_task_home(recorder, set, task);
    struct kymo_found_task found = kymo_find_task(recorder, set, task);

    if (found.slot == NULL)
        count_refusal(kymo_slot_at(recorder, home), false);
    for (; found.slot != NULL; found = kymo_find_task(recorder, set, task)) {
        uint32_t distance = ((uint32_t)(found.slot - kymo_fixed(recorder)->tasks) - home) &
                            kymo_fixed(recorder)->task_mask;

        kymo_hide_wake(recorder, found.slot);
        if (kymo_port_swap(&found.slot->owner, set << 16 | found.node, KYMO_SLOT_FREE))
            count_probes(recorder, home, distance, UINT32_MAX);
    }
}

static bool assign(const struct kymo_recorder *recorder, uint32_t set, uintptr_t task,
                   uint32_t node)
{
    if (node == KYMO_NODE_UNNAMED) {
        release(recorder, set, task);
        return true;
    }
    for (;;) {
        struct kymo_found_task found = kymo_find_task(recorder, set, task);

        if (found.slot == NULL)
            return insert(recorder, kymo_task_home(recorder, set, task), task, set << 16 | node);
        if (kymo_port_swap(&found.slot->owner, set << 16 | found.node, set << 16 | node))
            return true;
    }
}

bool kymo_assign_task(uint32_t set, uintptr_t task, uint32_t node)
{
    for (struct kymo_recorder *recorder; (recorder = kymo_registry()) != NULL;) {
        bool assigned = assign(recorder, set, task, node);
        kymo_port_hold hold;

        /* Partner: kymo_tasks_inherit. Either its copy has the change, or this sees the flag. */
        if (KYMO_ON_FIRMWARE || __atomic_load_n(&recorder->superseded, __ATOMIC_SEQ_CST) == 0) {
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
    if (KYMO_LEAN)
        return kymo_lean_assign(kymo_task_key(kymo_handle_set(node), task), kymo_handle_index(node))
                   ? 0
                   : -KYMO_ENOSPC;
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
