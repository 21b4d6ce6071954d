/*
 * An executor's hooks on firmware. The usual begin and end take a short way with interrupts masked,
 * and whatever else is seen before anything has changed goes to kymo_change_phase. Counts that
 * differ by little are compared by their low halves, which is all that a small processor has.
 */
#include "core/catalog.h"
#include "core/classes.h"
#include "core/nesting.h"
#include "core/phases.h"
#include "core/ring.h"
#include "core/tasks.h"

#if KYMO_WITH_ACCOUNTING && KYMO_ON_FIRMWARE

/* The base's entry if the handle is the base's, it has the core to itself, and events are on. */
KYMO_HOT struct kymo_executor_entry *usual_entry(const kymo_executor *handle, bool runs)
{
    uint32_t executor = kymo_handle_index(handle);

    /* A stack without a base would pass for that of NULL. */
    if ((!runs && executor == UINT32_MAX) ||
        kymo_port_context()->stack != kymo_stack_with_base(executor, runs))
        return NULL;

    struct kymo_executor_entry *entry = &kymo_view(NULL)->executors[executor];

    return KYMO_ONE_CORE || kymo_load(&entry->owner) == kymo_this_core() + 1 + 1 ? entry : NULL;
}

KYMO_HOT void write_pair(struct kymo_ring *ring, uint32_t now, kymo_event first,
                         uintptr_t first_data, kymo_event second, uintptr_t second_data)
{
    uint32_t head = (uint32_t)ring->head;

    kymo_put_item(head, first, first_data, now);
    kymo_put_item(head + 2, second, second_data, now);
    kymo_commit_in_window(ring, head + 4);
}

KYMO_HOT bool begin_quickly(const kymo_executor *handle, uintptr_t task)
{
    struct kymo_executor_entry *entry = usual_entry(handle, false);
    struct kymo_ring *ring = kymo_own_ring();
    uint32_t elapsed;

    if (entry == NULL)
        return false;

    const struct kymo_executor_state *old = &entry->copies[KYMO_RESTING_COPY];
    struct kymo_executor_state *next = &entry->copies[KYMO_RUNNING_COPY];

    if (old->phase != KYMO_PHASE_BETWEEN_RUNS ||
        (uint32_t)entry->passes != (uint32_t)entry->pass_number)
        return false;

    struct kymo_found_task found = kymo_find_task(NULL, kymo_handle_set(handle), task);

    if ((found.slot != NULL && kymo_is_woken(found.slot)) || !kymo_is_in_window(ring, &elapsed))
        return false;

    uint64_t now = ring->window.start + elapsed;

    next->taken = entry->taken;
    next->since = now - entry->taken;
    next->task = task;
    next->phase = KYMO_PHASE_RUNNING;
    next->node = found.node;
    write_pair(ring, (uint32_t)now, KYMO_OWN_RUN_TASK, task, KYMO_OWN_RUN_BEGIN,
               kymo_run_key(kymo_handle_index(handle), found.node));
    /* Partner: kymo_read_committed. */
    kymo_store_release(&entry->version, entry->version + 1);
    kymo_fence_release();
    kymo_port_context()->stack |= KYMO_STACK_BASE_RUNS;
    return true;
}

/* Ends a run that is neither long nor its node's longest. */
KYMO_HOT bool end_quickly(const kymo_executor *handle, uintptr_t task)
{
    struct kymo_executor_entry *entry = usual_entry(handle, true);
    struct kymo_ring *ring = kymo_own_ring();
    uint32_t elapsed;

    if (entry == NULL || !kymo_is_in_window(ring, &elapsed))
        return false;

    struct kymo_executor_state *old = &entry->copies[KYMO_RUNNING_COPY];
    struct kymo_executor_state *next = &entry->copies[KYMO_RESTING_COPY];
    uint64_t now = ring->window.start + elapsed;
    uint64_t since = now - entry->taken;

    if (since - old->since >= kymo_fixed(NULL)->long_ticks || (uintptr_t)old->task != task)
        return false;

    uint32_t ticks = (uint32_t)(since - old->since);
    uint32_t key = kymo_run_key(kymo_handle_index(handle), old->node);
    uint32_t number = kymo_linked_cell(NULL, kymo_handle_index(handle), old->node);
    struct kymo_cell *cell = &kymo_view(NULL)->cells[number];

    if (cell->tag != key + 1 || ticks > (uint32_t)cell->copies[0].max_run_ticks)
        return false;
    next->since = since;
    next->taken = entry->taken;
    write_pair(ring, (uint32_t)now, KYMO_OWN_RUN_LENGTH, ticks, KYMO_OWN_RUN_END, key);

    uint32_t version = cell->version + 1;

    kymo_add_run(cell, version, entry, old->runs, ticks);
    /* Partner of both: kymo_read_committed. */
    kymo_store_release(&cell->version, version);
    if (KYMO_HISTOGRAMS)
        kymo_count_in(
            &kymo_view(NULL)->histograms[number].run_lengths[kymo_bucket_of_short(NULL, ticks)]);

    uint64_t run_ticks = next->run_ticks = old->run_ticks + ticks;
    uint64_t runs = next->runs = old->runs + 1;

    next->phase = KYMO_PHASE_BETWEEN_RUNS;
    kymo_store_release(&entry->version, entry->version + 1);
    /* Now that it is out of force, the other copy gets these too, so a begin need not carry them.
     */
    kymo_fence_release();
    old->run_ticks = run_ticks;
    old->runs = runs;
    kymo_port_context()->stack &= ~KYMO_STACK_BASE_RUNS;
    return true;
}

void kymo_on_run_begin(kymo_executor *executor, uintptr_t task)
{
    kymo_port_hold hold = kymo_mask_interrupts();
    bool is_done = kymo_is_on(KYMO_RUN_EVENTS) && begin_quickly(executor, task);

    kymo_restore_interrupts(hold);
    if (!is_done)
        kymo_change_phase(executor, task, KYMO_HOOK_BEGIN);
}

void kymo_on_run_end(kymo_executor *executor, uintptr_t task)
{
    kymo_port_hold hold = kymo_mask_interrupts();
    bool is_done = kymo_is_on(KYMO_RUN_EVENTS) && end_quickly(executor, task);

    kymo_restore_interrupts(hold);
    if (!is_done)
        kymo_change_phase(executor, task, KYMO_HOOK_END);
}

void kymo_on_switch(kymo_executor *executor, uintptr_t next)
{
    kymo_change_phase(executor, next, KYMO_HOOK_SWITCH);
}

void kymo_on_idle(kymo_executor *executor)
{
    kymo_change_phase(executor, 0, KYMO_HOOK_IDLE);
}

void kymo_on_pass(kymo_executor *handle)
{
    uint32_t executor = kymo_handle_index(handle);

    if (kymo_running() != NULL && executor < KYMO_EXECUTOR_SLOTS)
        kymo_count_in(&kymo_view(NULL)->executors[executor].passes);
}

#endif
