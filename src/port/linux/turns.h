/*
 * A loop's turn, from one wait to the next, is a run of its executor. A turn in doubt is time
 * between runs, which no reader takes for a stall, and can be billed later. All accept a NULL
 * executor.
 */
#ifndef KYMO_PORT_TURNS_H
#define KYMO_PORT_TURNS_H

#include "core/steps.h"
#include "core/threads.h"
#include "format/handover.h"

/* These two are the public hooks, less what a loop has no use for: passes, wake-ups, a lookup. */

KYMO_HOT void kymo_begin_turn(kymo_executor *executor, kymo_node *node)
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

KYMO_HOT void kymo_end_turn(kymo_executor *executor)
{
    struct step step = {.recorder = kymo_running(), .records = true};

    if (kymo_likely(step.recorder != NULL && is_usual(&step, executor, true) &&
                    end_quickly(&step, (struct kymo_item[4]){[2] = {KYMO_OWN_IDLE, step.executor}},
                                3, KYMO_PHASE_IDLE)))
        kymo_port_context()->stack &= ~KYMO_STACK_BASE_RUNS;
    else
        kymo_on_idle(executor);
}

/*
 * Both leave alone the run that the thread is in on another executor. `mark` is 0, or one of those
 * in format/handover.h.
 */
void kymo_begin_turn_in_doubt(kymo_executor *executor, uint64_t mark);
void kymo_rest(kymo_executor *executor, uint64_t mark);

/* Puts the open turn in doubt, from its start. */
void kymo_doubt_turn(kymo_executor *executor, uint64_t mark);

uint64_t kymo_turns_billed(const kymo_executor *executor);

/* Ends the open turn as a run, in doubt or not. It lasted until that counter, or with 0 until now.
 */
void kymo_bill_turn(kymo_executor *executor, kymo_node *node, uint64_t until);

#endif
