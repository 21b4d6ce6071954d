#include "turns.h"

#include "core/steps.h"

uint64_t kymo_turn_time(void)
{
    return kymo_port_counter();
}

bool kymo_has_lasted(uint64_t since, uint32_t ms)
{
    return kymo_ticks_between(since, kymo_port_counter()) >
           (uint64_t)kymo_registry()->frequency * ms / 1000;
}

void kymo_begin_turn(kymo_executor *executor, kymo_node *node)
{
    struct step step = {.recorder = kymo_running(), .records = true};
    uint64_t ticks;

    if (kymo_likely(step.recorder != NULL && is_usual(&step, executor, false) &&
                    step.old->phase == KYMO_PHASE_IDLE)) {
        uint32_t index = kymo_handle_index(node);
        const struct kymo_item items[4] = {
            {KYMO_OWN_RUN_TASK, (uintptr_t)node},
            {KYMO_OWN_RUN_BEGIN, kymo_run_key(step.executor, index)}};

        if (kymo_likely(measure(&step, &ticks) && record(&step, items, 2))) {
            kymo_port_context()->stack = kymo_stack_with_base(step.executor, true);
            end_rest(step.entry, ticks, ticks, (uintptr_t)node, index);
            return;
        }
    }
    kymo_on_run_begin(executor, (uintptr_t)node);
}

void kymo_end_turn(kymo_executor *executor)
{
    struct step step = {.recorder = kymo_running(), .records = true};

    if (kymo_likely(step.recorder != NULL && end_to_idle(&step, executor)))
        kymo_port_context()->stack &= ~KYMO_STACK_BASE_RUNS;
    else
        kymo_on_idle(executor);
}

/* NULL if there is no such executor. */
static struct kymo_executor_entry *entry_of(const kymo_executor *executor)
{
    const struct kymo_region_view *view = &kymo_registry()->view;
    uint32_t index = kymo_handle_index(executor);

    return index < view->shape.executors ? &view->executors[index] : NULL;
}

/* With no event, so that a poll in a handler costs the rings nothing. */
static void pass_into(kymo_executor *executor, enum kymo_phase phase, uint64_t mark)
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

void kymo_begin_turn_in_doubt(kymo_executor *executor, uint64_t mark)
{
    pass_into(executor, KYMO_PHASE_BETWEEN_RUNS, mark);
}

void kymo_rest(kymo_executor *executor, uint64_t mark)
{
    pass_into(executor, KYMO_PHASE_IDLE, mark);
}

uint64_t kymo_turns_billed(const kymo_executor *executor)
{
    const struct kymo_executor_entry *entry = entry_of(executor);

    return entry != NULL ? kymo_executor_state(entry)->runs : 0;
}

void kymo_doubt_turn(kymo_executor *executor, uint64_t mark)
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

void kymo_bill_turn(kymo_executor *executor, kymo_node *node, uint64_t until)
{
    struct kymo_executor_entry *entry = entry_of(executor);

    if (entry == NULL)
        return;

    struct kymo_executor_state state = *kymo_executor_state(entry);

    /* The rest is left out of the run, as an interrupt would be. */
    if (until != 0)
        kymo_port_add_local(&entry->taken, kymo_ticks_between(until, kymo_port_counter()));
    if (state.phase == KYMO_PHASE_BETWEEN_RUNS) {
        state.phase = KYMO_PHASE_RUNNING;
        state.task = (uintptr_t)node;
        state.node = kymo_handle_index(node);
        kymo_commit_state(entry, &state);
        kymo_port_context()->stack = kymo_stack_with_base(kymo_handle_index(executor), true);
    }
    kymo_on_idle(executor);
}
