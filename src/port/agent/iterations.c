/*
 * The agent's side of idle/port.h. A steady run's begin and end are kymo_on_run_begin and
 * kymo_on_idle without the passes, wake-ups and task lookup that a loop does not need. On x86-64
 * that saves about 180 of the 570 instructions that the public hooks would add to a wait.
 */
#include "idle/port.h"

#include "agent.h"
#include "core/fast_path.h"
#include "format/note_table.h"

uint64_t kymo_loop_time(void)
{
    return kymo_port_counter();
}

bool kymo_is_longer(uint64_t from, uint64_t to, uint32_t ms)
{
    return kymo_ticks_between(from, to) > (uint64_t)kymo_registry()->frequency * ms / 1000;
}

void kymo_begin_iteration(kymo_executor *executor, kymo_node *node)
{
    kymo_on_run_begin(executor, (uintptr_t)node);
}

/* A steady loop's executor is its thread's own, and is in the phase that the caller expects. */
KYMO_HOT bool measure_steady(struct hook_call *call, const kymo_executor *executor, uint32_t copy,
                             uint64_t *ticks)
{
    call->executor = kymo_handle_index(executor);
    if (kymo_unlikely(call->recorder == NULL))
        return false;
    call->entry = &call->recorder->view.executors[call->executor];
    call->old = &call->entry->copies[copy];
    return call->entry->version % 2 == copy && measure(call, ticks);
}

void kymo_begin_steady_iteration(kymo_executor *executor, kymo_node *node)
{
    struct hook_call call = {.recorder = kymo_running(), .records = true};
    uint32_t index = kymo_handle_index(node);
    const struct kymo_item items[4] = {
        {KYMO_OWN_RUN_TASK, (uintptr_t)node},
        {KYMO_OWN_RUN_BEGIN, kymo_run_key(kymo_handle_index(executor), index)}};
    uint64_t ticks;

    if (kymo_likely(measure_steady(&call, executor, KYMO_RESTING_COPY, &ticks) &&
                    record(&call, items, 2))) {
        kymo_port_context()->stack = kymo_stack_with_base(call.executor, true);
        commit_begin(call.entry, ticks, ticks, (uintptr_t)node, index);
    } else {
        kymo_on_run_begin(executor, (uintptr_t)node);
    }
}

void kymo_end_steady_iteration(kymo_executor *executor)
{
    struct hook_call call = {.recorder = kymo_running(), .records = true};
    struct kymo_item items[4] = {[2] = {KYMO_OWN_IDLE, kymo_handle_index(executor)}};
    uint64_t ticks;

    if (kymo_likely(measure_steady(&call, executor, KYMO_RUNNING_COPY, &ticks) &&
                    find_cell(&call, ticks) && bill_run(&call, ticks, items, 3))) {
        commit_phase(call.entry, KYMO_RESTING_COPY, ticks, 0, KYMO_PHASE_IDLE, 0);
        kymo_port_context()->stack &= ~KYMO_STACK_BASE_RUNS;
    } else {
        kymo_on_idle(executor);
    }
}

/* NULL if there is no such executor. */
static struct kymo_executor_entry *entry_of(const kymo_executor *executor)
{
    const struct kymo_region_view *view = &kymo_registry()->view;
    uint32_t index = kymo_handle_index(executor);

    return index < view->shape.executors ? &view->executors[index] : NULL;
}

/* Changes the phase without an event, so that a poll inside a handler costs the rings nothing. */
static void set_phase(kymo_executor *executor, enum kymo_phase phase, uint64_t mark)
{
    struct kymo_executor_entry *entry = entry_of(executor);

    if (entry == NULL)
        return;

    struct kymo_executor_state state = *kymo_executor_state(entry);
    uint64_t ticks = kymo_ticks_between(state.since + state.taken, kymo_port_counter());

    if (state.phase == KYMO_PHASE_UNSTARTED)
        kymo_store_64(&entry->origin, ticks);
    kymo_store(&entry->owner, kymo_port_context()->thread + 1);
    state.idle_ticks += state.phase == KYMO_PHASE_IDLE ? ticks : 0;
    state.since += ticks;
    state.phase = phase;
    state.task = mark;
    kymo_commit_state(entry, &state);
}

void kymo_begin_tentative_iteration(kymo_executor *executor, uint64_t mark)
{
    set_phase(executor, KYMO_PHASE_BETWEEN_RUNS, mark);
}

void kymo_set_idle(kymo_executor *executor, uint64_t mark)
{
    set_phase(executor, KYMO_PHASE_IDLE, mark);
}

static bool is_in_phase(const kymo_executor *executor, enum kymo_phase phase)
{
    const struct kymo_executor_entry *entry = entry_of(executor);

    return entry != NULL && kymo_load(&kymo_executor_state(entry)->phase) == phase;
}

bool kymo_is_idle(const kymo_executor *executor)
{
    return is_in_phase(executor, KYMO_PHASE_IDLE);
}

bool kymo_is_in_iteration(const kymo_executor *executor)
{
    return is_in_phase(executor, KYMO_PHASE_RUNNING);
}

static const char *name_of(const struct kymo_recorder *recorder, uint32_t executor)
{
    struct kymo_note_parser parser;
    struct kymo_name_note note;

    for (uint32_t at = 0; !(parser = kymo_catalog_note(recorder->view.catalog,
                                                       recorder->registered.catalog_size, &at))
                               .failed;) {
        /* The catalog has a zero after each name. */
        if (kymo_note_number(&parser) == KYMO_NOTE_EXECUTOR &&
            kymo_read_name_note(&parser, &note) && note.number == executor)
            return (const char *)note.name.bytes;
    }
    return "";
}

void kymo_doubt_turns(kymo_executor *executor)
{
    struct kymo_executor_entry *entry = entry_of(executor);

    if (entry == NULL || kymo_load(&entry->set) == KYMO_SET_OF_TURNS || !kymo_try_lock_names(true))
        return;

    struct kymo_recorder *recorder = kymo_registry();
    const char *name = name_of(recorder, kymo_handle_index(executor));

    /* Live readers take the set from the entry, and a recording has it with the latest name. */
    kymo_store(&entry->set, KYMO_SET_OF_TURNS);
    kymo_catalog_add_name(recorder, KYMO_NOTE_EXECUTOR, kymo_handle_index(executor),
                          KYMO_SET_OF_TURNS, name);
    kymo_unlock_names();
}

uint64_t kymo_iterations_billed(const kymo_executor *executor)
{
    const struct kymo_executor_entry *entry = entry_of(executor);

    return entry != NULL ? kymo_executor_state(entry)->runs : 0;
}

uint64_t kymo_iteration_start(const kymo_executor *executor)
{
    const struct kymo_executor_entry *entry = entry_of(executor);

    return entry != NULL ? kymo_executor_state(entry)->since + kymo_executor_state(entry)->taken
                         : 0;
}

void kymo_make_tentative(kymo_executor *executor, uint64_t mark)
{
    struct kymo_executor_entry *entry = entry_of(executor);

    if (entry == NULL || kymo_executor_state(entry)->phase != KYMO_PHASE_RUNNING)
        return;

    struct kymo_executor_state state = *kymo_executor_state(entry);

    kymo_ring_write(kymo_registry(),
                    &(struct kymo_item){KYMO_OWN_RUN_VOID, kymo_handle_index(executor)}, 1, NULL);
    state.phase = KYMO_PHASE_BETWEEN_RUNS;
    state.task = mark;
    kymo_commit_state(entry, &state);
    kymo_port_context()->stack = 0;
}

void kymo_bill_iteration(kymo_executor *executor, kymo_node *node)
{
    struct kymo_executor_entry *entry = entry_of(executor);

    if (entry == NULL)
        return;

    struct kymo_executor_state state = *kymo_executor_state(entry);

    if (state.phase == KYMO_PHASE_BETWEEN_RUNS) {
        state.phase = KYMO_PHASE_RUNNING;
        state.task = (uintptr_t)node;
        state.node = kymo_handle_index(node);
        kymo_commit_state(entry, &state);
        kymo_port_context()->stack = kymo_stack_with_base(kymo_handle_index(executor), true);
    }
    kymo_on_idle(executor);
}
