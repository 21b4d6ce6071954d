/* On firmware, the hooks around a rest of the base executor, unless they end a long pass. */
#include "core/passes.h"
#include "core/phases.h"
#include "core/tasks.h"
#include "core/wakes.h"

#if KYMO_WITH_ACCOUNTING && KYMO_ON_FIRMWARE

#include "core/masked_steps.h"

/* Fills `state` with the resting one, brought up to now. False if the general way is needed. */
static bool end_rest(struct hook *hook, const kymo_executor *handle,
                     struct kymo_executor_state *state, uint64_t *now)
{
    if (!is_usual(hook, handle, 0) ||
        !kymo_is_in_window(hook->ring, &hook->ring->window.length_for_runs, now))
        return false;
    *state = hook->entry->copies[KYMO_RESTING_COPY];
    if (state->phase != KYMO_PHASE_IDLE &&
        (state->phase != KYMO_PHASE_BETWEEN_RUNS ||
         kymo_is_long_pass(NULL, kymo_executor_pass(hook->entry), state->since)))
        return false;

    uint64_t since = *now - hook->entry->taken;

    if (state->phase == KYMO_PHASE_IDLE)
        state->idle_ticks += since - state->since;
    state->since = since;
    state->taken = hook->entry->taken;
    return true;
}

void kymo_begin_after_rest(kymo_executor *handle, uintptr_t task)
{
    struct kymo_found_task found = kymo_find_task(NULL, kymo_handle_set(handle), task);
    struct kymo_executor_state state;
    struct hook hook;
    uint64_t now = 0;
    kymo_port_hold hold = kymo_mask_interrupts();

    if (!end_rest(&hook, handle, &state, &now)) {
        kymo_restore_interrupts(hold);
        kymo_change_phase(handle, task, KYMO_HOOK_BEGIN);
        return;
    }

    struct kymo_recorder *recorder = kymo_running();
    bool is_woken = recorder != NULL && found.slot != NULL && kymo_is_woken(found.slot);

    if (state.phase == KYMO_PHASE_IDLE || hook.entry->passes != hook.entry->pass_number)
        kymo_begin_pass(hook.entry, state.since, state.taken, state.runs);
    state.task = task;
    state.phase = KYMO_PHASE_RUNNING;
    state.node = found.node;
    hook.context->stack = hook.base + KYMO_STACK_BASE_RUNS;
    write_pair(hook.ring, (uint32_t)now, KYMO_OWN_RUN_TASK, task, KYMO_OWN_RUN_BEGIN,
               kymo_run_key(kymo_handle_index(handle), found.node));
    kymo_commit_state(hook.entry, &state);
    kymo_restore_interrupts(hold);
    if (is_woken)
        kymo_bill_wake(recorder, kymo_handle_index(handle), found.node, found.slot, now);
}

void kymo_on_idle(kymo_executor *executor)
{
    struct kymo_executor_state state;
    struct hook hook;
    uint64_t now = 0;
    kymo_port_hold hold = kymo_mask_interrupts();
    bool is_done = end_rest(&hook, executor, &state, &now);

    if (is_done && state.phase != KYMO_PHASE_IDLE) {
        kymo_put_one(hook.ring, KYMO_OWN_IDLE, kymo_handle_index(executor), (uint32_t)now);
        state.phase = KYMO_PHASE_IDLE;
        kymo_commit_state(hook.entry, &state);
    }
    kymo_restore_interrupts(hold);
    if (!is_done)
        kymo_change_phase(executor, 0, KYMO_HOOK_IDLE);
}

#endif
