/*
 * An executor's hooks on firmware. The usual begin and end take a short way with interrupts masked,
 * and whatever else is seen before anything has changed goes a longer one. Counts that
 * differ by little are compared by their low halves, which is all that a small processor has.
 */
#include "core/phases.h"
#include "core/tasks.h"

#if KYMO_WITH_ACCOUNTING && KYMO_ON_FIRMWARE

#include "core/masked_steps.h"

/* Keeps gcc from loading for one step while it is still busy with the one before. */
#define next_step() __asm__ volatile("" : : : "memory")

/* Partner: kymo_read_committed. The second fence keeps stores to the retired copy behind it. */
KYMO_HOT void flip(uint32_t *version)
{
    kymo_store_release(version, *version + 1);
    kymo_fence_release();
}

/* The node of a task that was not woken, or KYMO_NO_NODE. */
KYMO_HOT uint32_t node_unless_woken(uint32_t set, uintptr_t task)
{
    struct kymo_task_slot *home = kymo_as_base(kymo_slot_at(NULL, kymo_task_home(NULL, set, task)));
    /* Partner: insert. */
    struct kymo_found_task found = {home, kymo_load_acquire(&home->owner) ^ set << 16};

    if (kymo_unlikely(kymo_load_own(&home->task) != task || found.node == 0 ||
                      found.node >> 16 != 0)) {
        found = kymo_find_task(NULL, set, task);
        if (found.slot == NULL)
            return found.node;
    }
    return kymo_is_woken(found.slot) ? KYMO_NO_NODE : found.node;
}

KYMO_HOT bool begin_quickly(const kymo_executor *handle, uintptr_t task)
{
    uint32_t node = node_unless_woken(kymo_handle_set(handle), task);
    struct hook hook;
    uint64_t now;

    if (node == KYMO_NO_NODE || !is_usual(&hook, handle, 0))
        return false;

    struct kymo_executor_entry *entry = hook.entry;
    struct kymo_executor_state *next = &entry->copies[KYMO_RUNNING_COPY];

    if (entry->copies[KYMO_RESTING_COPY].phase != KYMO_PHASE_BETWEEN_RUNS ||
        (uint32_t)entry->passes != (uint32_t)entry->pass_number ||
        !kymo_is_in_window(hook.ring, &hook.ring->window.length_for_runs, &now))
        return false;
    hook.context->stack = hook.base + KYMO_STACK_BASE_RUNS;
    next->taken = entry->taken;
    next->since = now - entry->taken;
    next->task = task;
    next->phase = KYMO_PHASE_RUNNING;
    next->node = node;
    write_pair(hook.ring, (uint32_t)now, KYMO_OWN_RUN_TASK, task, KYMO_OWN_RUN_BEGIN,
               hook.base + node - kymo_run_key(1, 0));
    flip(&entry->version);
    return true;
}

/* As kymo_add_run, which is laid out for a processor with many registers. */
KYMO_HOT void add_run(struct kymo_cell *cell, const struct kymo_executor_entry *entry,
                      uint32_t ticks)
{
    const struct kymo_run_totals *old = kymo_as_base(&cell->copies[cell->version & 1]);
    struct kymo_run_totals *next = kymo_as_base((uint8_t *)&cell->copies[1] -
                                                ((const uint8_t *)old - (uint8_t *)cell->copies));

    next->last_run = entry->copies[KYMO_RESTING_COPY].runs;
    next->runs = old->runs + 1;
    next_step();
    next->run_ticks = old->run_ticks + ticks;
    next_step();
    if (KYMO_KEEPS_HOLDUPS && old->last_run > entry->runs_before_pass) {
        next->pass_runs = old->pass_runs + 1;
        next_step();
        next->pass_ticks = old->pass_ticks + ticks;
        next_step();
    } else if (KYMO_KEEPS_HOLDUPS) {
        next->pass_runs = 1;
        next->pass_ticks = ticks;
    }
    flip(&cell->version);
}

/* Ends a run that is neither long nor its node's longest. */
KYMO_HOT bool end_quickly(const kymo_executor *handle, uintptr_t task)
{
    struct hook hook;
    uint64_t now;

    if (!is_usual(&hook, handle, KYMO_STACK_BASE_RUNS))
        return false;

    struct kymo_executor_entry *entry = hook.entry;
    struct kymo_executor_state *old = &entry->copies[KYMO_RUNNING_COPY];
    struct kymo_executor_state *next = &entry->copies[KYMO_RESTING_COPY];

    if ((uintptr_t)old->task != task ||
        !kymo_is_in_window(hook.ring, &hook.ring->window.length_for_runs, &now))
        return false;
    /* This copy is out of force, and the general way fills all of it. */
    next->taken = entry->taken;
    next->since = now - entry->taken;

    uint64_t length = next->since - old->since;
    uint32_t ticks = (uint32_t)length;

    if (length >> 32 != 0 || ticks >= (uint32_t)kymo_fixed(NULL)->long_ticks)
        return false;

    uint32_t key = hook.base + old->node - kymo_run_key(1, 0);
    uint32_t number = kymo_linked_cell(NULL, kymo_handle_index(handle), old->node);
    struct kymo_cell *cell = kymo_as_base(&kymo_view(NULL)->cells[number]);

    if (cell->tag != key + 1 || ticks > (uint32_t)cell->copies[0].max_run_ticks)
        return false;
    hook.context->stack = hook.base;
    write_pair(hook.ring, (uint32_t)now, KYMO_OWN_RUN_LENGTH, ticks, KYMO_OWN_RUN_END, key);
    next->run_ticks = old->run_ticks + ticks;
    next->runs = old->runs + 1;
    next->phase = KYMO_PHASE_BETWEEN_RUNS;
    add_run(cell, entry, ticks);
    if (KYMO_HISTOGRAMS)
        kymo_count_in(
            &kymo_view(NULL)->histograms[number].run_lengths[kymo_bucket_of_short(NULL, ticks)]);
    flip(&entry->version);
    /* The other copy gets these too, so that a begin need not carry them over. */
    old->run_ticks = next->run_ticks;
    old->runs = next->runs;
    return true;
}

void kymo_on_run_begin(kymo_executor *executor, uintptr_t task)
{
    kymo_port_hold hold = kymo_mask_interrupts();
    bool is_done = begin_quickly(executor, task);

    kymo_restore_interrupts(hold);
    if (!is_done)
        kymo_begin_after_rest(executor, task);
}

void kymo_on_run_end(kymo_executor *executor, uintptr_t task)
{
    kymo_port_hold hold = kymo_mask_interrupts();
    bool is_done = end_quickly(executor, task);

    kymo_restore_interrupts(hold);
    if (!is_done)
        kymo_change_phase(executor, task, KYMO_HOOK_END);
}

void kymo_on_switch(kymo_executor *executor, uintptr_t next)
{
    kymo_change_phase(executor, next, KYMO_HOOK_SWITCH);
}

void kymo_on_pass(kymo_executor *handle)
{
    uint32_t executor = kymo_handle_index(handle);

    if (kymo_running() != NULL && executor < KYMO_EXECUTOR_SLOTS)
        kymo_count_in(&kymo_view(NULL)->executors[executor].passes);
}

#endif
