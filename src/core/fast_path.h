/* The steps of the hooks' fast path, which account.c describes. The agent's port uses them too. */
#ifndef KYMO_CORE_FAST_PATH_H
#define KYMO_CORE_FAST_PATH_H

#include "core/catalog.h"
#include "core/nesting.h"
#include "core/ring.h"
#include "core/slow_path.h"
#include "core/tasks.h"
#include "core/totals.h"

/*
 * The state of one call of a hook on the fast path. Every step is inline, so it stays in registers.
 */
struct hook_call {
    struct kymo_recorder *recorder;
    struct kymo_executor_entry *entry;
    uint32_t executor;
    /* The executor's current state. */
    const struct kymo_executor_state *old;
    bool records;
    /* For a fiber: its own slot, and why the ending run ends. Otherwise NULL and zero. */
    struct kymo_task_slot *slot;
    enum kymo_reason reason;
    /* A switch also counts a new pass, as kymo_on_pass would have before it. */
    bool begins_pass;
    struct kymo_claim claim;
    /* The key and the cell of the run that ends. */
    uint32_t key;
    uint32_t cell_number;
    struct kymo_cell *cell;
};

KYMO_HOT bool has_fast_stack(const kymo_executor *handle, bool is_running)
{
    uint32_t stack = kymo_port_context()->stack;

    return is_running ? stack == kymo_stack_with_base(kymo_handle_index(handle), true)
                      : (stack & KYMO_STACK_IN_PROGRESS) == 0;
}

KYMO_HOT bool has_fast_entry(struct hook_call *call, const kymo_executor *handle, bool is_running)
{
    uint32_t copy = is_running ? KYMO_RUNNING_COPY : KYMO_RESTING_COPY;

    call->executor = kymo_handle_index(handle);
    if (call->executor >= kymo_load(&call->recorder->fast_executors))
        return false;
    call->entry = &call->recorder->view.executors[call->executor];
    call->old = &call->entry->copies[copy];
    return kymo_load(&call->entry->owner) == kymo_port_context()->thread + 1 &&
           call->entry->version % 2 == copy;
}

KYMO_HOT bool is_fast_case(struct hook_call *call, const kymo_executor *handle, bool is_running)
{
    return has_fast_stack(handle, is_running) && has_fast_entry(call, handle, is_running);
}

KYMO_HOT void abandon(const struct hook_call *call)
{
    if (call->records)
        kymo_port_abandon(&call->claim);
}

KYMO_HOT bool read_counter(struct hook_call *call)
{
    if (!call->records)
        call->claim.now = kymo_port_counter();
    else if (!kymo_port_try_claim(call->recorder, &call->claim))
        return false;
    kymo_order_for_handlers();
    return true;
}

/*
 * After read_counter, gives the length of the phase that ends. False if the ring needs a new mark,
 * a handler has interrupted the phase, or the counter went back.
 */
KYMO_HOT bool take_length(struct hook_call *call, uint64_t *ticks)
{
    *ticks = call->claim.now - call->old->since - (KYMO_WITH_NESTING ? call->old->taken : 0);
    if (kymo_likely((!call->records || kymo_mark_covers(call->recorder, &call->claim)) &&
                    (!KYMO_WITH_NESTING || kymo_load_64(&call->entry->taken) == call->old->taken) &&
                    (int64_t)*ticks >= 0))
        return true;
    abandon(call);
    return false;
}

KYMO_HOT bool measure(struct hook_call *call, uint64_t *ticks)
{
    return read_counter(call) && take_length(call, ticks);
}

/*
 * is_fast_case and measure for a run. The counter is read early, so that the processor does the
 * other checks while it waits for the result.
 */
KYMO_HOT bool measure_run(struct hook_call *call, const kymo_executor *handle, uint64_t *ticks)
{
    if (!kymo_likely(has_fast_stack(handle, true) && read_counter(call)))
        return false;
    if (kymo_likely(has_fast_entry(call, handle, true)))
        return take_length(call, ticks);
    abandon(call);
    return false;
}

KYMO_HOT bool record(const struct hook_call *call, const struct kymo_item items[4], uint32_t count)
{
    return !call->records || kymo_port_commit_few(call->recorder, &call->claim, items, count);
}

/* Commits the next phase, which begins `ticks` after the current one, in the copy `to`. */
KYMO_HOT void commit_phase(struct kymo_executor_entry *entry, uint32_t to, uint64_t ticks,
                           uintptr_t task, enum kymo_phase phase, uint32_t node)
{
    const struct kymo_executor_state *old = &entry->copies[1 - to];
    struct kymo_executor_state *next = &entry->copies[to];
    uint32_t version = kymo_next_version(&entry->version);
    bool ends_run = to == KYMO_RESTING_COPY;

    kymo_store_64(&next->since, old->since + ticks);
    kymo_store_64(&next->run_ticks, old->run_ticks + (ends_run ? ticks : 0));
    kymo_store_64(&next->runs, old->runs + ends_run);
    if (!ends_run) {
        kymo_store_64(&next->task, task);
        kymo_store(&next->node, node);
    }
    kymo_store(&next->phase, phase);
    /* Partner: kymo_read_committed. */
    kymo_store_release(&entry->version, version);
}

/* Begins a run after `ticks` outside one, of which `idle` were idle. */
KYMO_HOT void commit_begin(struct kymo_executor_entry *entry, uint64_t ticks, uint64_t idle,
                           uintptr_t task, uint32_t node)
{
    uint64_t idle_ticks = entry->copies[KYMO_RESTING_COPY].idle_ticks + idle;

    /* Each copy is written only while the other is current. */
    kymo_fence_release();
    kymo_store_64(&entry->copies[KYMO_RUNNING_COPY].idle_ticks, idle_ticks);
    commit_phase(entry, KYMO_RUNNING_COPY, ticks, task, KYMO_PHASE_RUNNING, node);
    kymo_fence_release();
    kymo_store_64(&entry->copies[KYMO_RESTING_COPY].idle_ticks, idle_ticks);
}

/*
 * Finds the cell of the open run. False if it has none yet, or the run is long or its node's
 * longest: the slow path keeps those.
 */
KYMO_HOT bool find_cell(struct hook_call *call, uint64_t ticks)
{
    const struct kymo_recorder *recorder = call->recorder;

    call->key = kymo_run_key(call->executor, call->old->node);
    call->cell_number = kymo_linked_cell(recorder, call->executor, call->old->node);
    call->cell = &recorder->view.cells[call->cell_number];
    if (kymo_likely(call->cell->tag == call->key + 1 &&
                    ticks <= call->cell->copies[0].max_run_ticks && ticks < recorder->long_ticks))
        return true;
    abandon(call);
    return false;
}

/* Records the end of the run, followed by the items from `items[2]` on, and adds it to the cell. */
KYMO_HOT bool bill_run(const struct hook_call *call, uint64_t ticks, struct kymo_item items[4],
                       uint32_t count)
{
    const struct kymo_recorder *recorder = call->recorder;

    items[0] = (struct kymo_item){KYMO_OWN_RUN_LENGTH, (uintptr_t)ticks};
    items[1] = (struct kymo_item){KYMO_OWN_RUN_END, kymo_end_data(call->key, call->reason)};
    if (!kymo_likely(record(call, items, count)))
        return false;

    uint32_t version = kymo_next_version(&call->cell->version);

    kymo_add_run(call->cell, version, call->entry, call->old->runs, ticks);
    /* Partner: kymo_read_committed. */
    kymo_store_release(&call->cell->version, version);
    if (recorder->view.histograms != NULL)
        kymo_count_in(&recorder->view.histograms[call->cell_number]
                           .run_lengths[kymo_bucket_fast(recorder, ticks)]);
    return true;
}

/* Ends a run that is neither long nor its node's longest, and makes the executor idle. */
KYMO_HOT bool end_to_idle(struct hook_call *call, const kymo_executor *handle)
{
    uint64_t ticks;

    /* In this order, so that the processor finds the cell while it waits for the counter. */
    if (!kymo_likely(
            is_fast_case(call, handle, true) && measure(call, &ticks) && find_cell(call, ticks) &&
            bill_run(call, ticks, (struct kymo_item[4]){[2] = {KYMO_OWN_IDLE, call->executor}}, 3)))
        return false;
    commit_phase(call->entry, KYMO_RESTING_COPY, ticks, 0, KYMO_PHASE_IDLE, 0);
    return true;
}

#endif
