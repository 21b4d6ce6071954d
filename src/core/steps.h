/* The parts of an executor's hook on the usual way, which account.c describes. */
#ifndef KYMO_CORE_STEPS_H
#define KYMO_CORE_STEPS_H

#include "core/catalog.h"
#include "core/nesting.h"
#include "core/phases.h"
#include "core/ring.h"
#include "core/tasks.h"
#include "core/totals.h"

/* One hook on the usual way. */
struct step {
    struct kymo_recorder *recorder;
    struct kymo_executor_entry *entry;
    uint32_t executor;
    /* The state in force. */
    const struct kymo_executor_state *old;
    bool records;
    /* For the fiber runtime: the next task's own slot or NULL, and why a run ends. */
    struct kymo_task_slot *slot;
    enum kymo_reason reason;
    /* A switch also counts a new pass, as kymo_on_pass would have before it. */
    bool begins_pass;
    struct kymo_claim claim;
    /* Of the run that ends. */
    uint32_t key;
    uint32_t cell_number;
    struct kymo_cell *cell;
};

KYMO_HOT bool has_usual_stack(const kymo_executor *handle, bool is_running)
{
    uint32_t stack = kymo_port_context()->stack;

    return is_running ? stack == kymo_stack_with_base(kymo_handle_index(handle), true)
                      : (stack & KYMO_STACK_IN_PROGRESS) == 0;
}

KYMO_HOT bool has_usual_entry(struct step *step, const kymo_executor *handle, bool is_running)
{
    uint32_t copy = is_running ? KYMO_RUNNING_COPY : KYMO_RESTING_COPY;

    step->executor = kymo_handle_index(handle);
    if (step->executor >= step->recorder->view.shape.executors)
        return false;
    step->entry = &step->recorder->view.executors[step->executor];
    step->old = &step->entry->copies[copy];
    return kymo_load(&step->entry->owner) == kymo_port_context()->thread + 1 &&
           step->entry->version % 2 == copy;
}

KYMO_HOT bool is_usual(struct step *step, const kymo_executor *handle, bool is_running)
{
    return has_usual_stack(handle, is_running) && has_usual_entry(step, handle, is_running);
}

KYMO_HOT void abandon(const struct step *step)
{
    if (step->records)
        kymo_port_abandon(&step->claim);
}

KYMO_HOT bool read_counter(struct step *step)
{
    if (!step->records)
        step->claim.now = kymo_port_counter();
    else if (!kymo_port_try_claim(step->recorder, &step->claim))
        return false;
    kymo_order_for_handlers();
    return true;
}

/* After read_counter: the length of the phase that ends. False if that is not usual. */
KYMO_HOT bool take_length(struct step *step, uint64_t *ticks)
{
    *ticks = step->claim.now - step->old->since - step->old->taken;
    if (kymo_likely((!step->records || kymo_mark_covers(step->recorder, &step->claim)) &&
                    (!KYMO_WITH_NESTING || kymo_load_64(&step->entry->taken) == step->old->taken) &&
                    (int64_t)*ticks >= 0))
        return true;
    abandon(step);
    return false;
}

KYMO_HOT bool measure(struct step *step, uint64_t *ticks)
{
    return read_counter(step) && take_length(step, ticks);
}

/* is_usual and measure for a run. The counter comes early, and the rest runs in its shadow. */
KYMO_HOT bool measure_usual_run(struct step *step, const kymo_executor *handle, uint64_t *ticks)
{
    if (!kymo_likely(has_usual_stack(handle, true) && read_counter(step)))
        return false;
    if (kymo_likely(has_usual_entry(step, handle, true)))
        return take_length(step, ticks);
    abandon(step);
    return false;
}

KYMO_HOT bool record(const struct step *step, const struct kymo_item items[4], uint32_t count)
{
    return !step->records || kymo_port_commit_few(step->recorder, &step->claim, items, count);
}

/* From one copy to the other, `ticks` later. */
KYMO_HOT void move_on(struct kymo_executor_entry *entry, uint32_t to, uint64_t ticks,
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

/* Begins a run `ticks` into a rest, of which `idle` were idle. */
KYMO_HOT void end_rest(struct kymo_executor_entry *entry, uint64_t ticks, uint64_t idle,
                       uintptr_t task, uint32_t node)
{
    uint64_t idle_ticks = entry->copies[KYMO_RESTING_COPY].idle_ticks + idle;

    /* Each copy is written only while the other is in force. */
    kymo_fence_release();
    kymo_store_64(&entry->copies[KYMO_RUNNING_COPY].idle_ticks, idle_ticks);
    move_on(entry, KYMO_RUNNING_COPY, ticks, task, KYMO_PHASE_RUNNING, node);
    kymo_fence_release();
    kymo_store_64(&entry->copies[KYMO_RESTING_COPY].idle_ticks, idle_ticks);
}

/* The cell of the run in progress. False if `ticks` make it long or its node's longest. */
KYMO_HOT bool find_cell(struct step *step, uint64_t ticks)
{
    const struct kymo_recorder *recorder = step->recorder;

    step->key = kymo_run_key(step->executor, step->old->node);
    step->cell_number = kymo_linked_cell(recorder, step->executor, step->old->node);
    step->cell = &recorder->view.cells[step->cell_number];
    if (kymo_likely(step->cell->tag == step->key + 1 &&
                    ticks <= step->cell->copies[0].max_run_ticks && ticks < recorder->long_ticks))
        return true;
    abandon(step);
    return false;
}

/* Records the end of that run, with what follows it in `items`, and adds it to the cell. */
KYMO_HOT bool bill_run(const struct step *step, uint64_t ticks, struct kymo_item items[4],
                       uint32_t count)
{
    const struct kymo_recorder *recorder = step->recorder;

    items[0] = (struct kymo_item){KYMO_OWN_RUN_LENGTH, (uintptr_t)ticks};
    items[1] = (struct kymo_item){KYMO_OWN_RUN_END, kymo_end_data(step->key, step->reason)};
    if (!kymo_likely(record(step, items, count)))
        return false;

    uint32_t version = kymo_next_version(&step->cell->version);

    kymo_add_run(step->cell, version, step->entry, step->old->runs, ticks);
    /* Partner: kymo_read_committed. */
    kymo_store_release(&step->cell->version, version);
    if (recorder->view.histograms != NULL)
        kymo_count_in(&recorder->view.histograms[step->cell_number]
                           .run_lengths[kymo_bucket_quickly(recorder, ticks)]);
    return true;
}

/* Ends a run that is neither long nor its node's longest, and makes the executor idle. */
KYMO_HOT bool end_to_idle(struct step *step, const kymo_executor *handle)
{
    uint64_t ticks;

    /* In this order, so that the processor finds the cell while it waits for the counter. */
    if (!kymo_likely(
            is_usual(step, handle, true) && measure(step, &ticks) && find_cell(step, ticks) &&
            bill_run(step, ticks, (struct kymo_item[4]){[2] = {KYMO_OWN_IDLE, step->executor}}, 3)))
        return false;
    move_on(step->entry, KYMO_RESTING_COPY, ticks, 0, KYMO_PHASE_IDLE, 0);
    return true;
}

#endif
