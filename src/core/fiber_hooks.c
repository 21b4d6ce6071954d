/*
 * The fiber runtime's hooks. Its passes are short and most of its runs follow a wake-up, so a
 * switch takes both in its stride.
 */
#include "core/classes.h"
#include "core/passes.h"
#include "core/wakes.h"

#if KYMO_WITH_ACCOUNTING && !KYMO_ON_FIRMWARE

#include "core/steps.h"

KYMO_HOT void name_slot(const kymo_executor *executor, struct kymo_task_slot *slot)
{
    kymo_port_context()->fiber_executor = executor;
    kymo_port_context()->fiber_slot = slot;
}

__attribute__((noinline)) static void switch_anyhow(kymo_executor *executor,
                                                    struct kymo_task_slot *next, uint32_t reason)
{
    if ((reason & KYMO_BEGINS_PASS) != 0)
        kymo_on_pass(executor);
    kymo_obey_fiber(executor, next, reason & ~KYMO_BEGINS_PASS, KYMO_HOOK_SWITCH);
}

/* At the moment that the run before has ended. Each call in it comes last, so it saves nothing. */
KYMO_HOT void begin_next(const struct step *step, struct kymo_task_slot *next, uint32_t node)
{
    struct kymo_executor_entry *entry = step->entry;
    const struct kymo_executor_state *rest = &entry->copies[KYMO_RESTING_COPY];

    if (entry->passes != entry->pass_number) {
        if (kymo_is_long_pass(step->recorder, kymo_executor_pass(entry), rest->since)) {
            kymo_begin_with_more(step->recorder, entry, 0, next->task, next, node);
            return;
        }
        kymo_begin_pass(entry, rest->since, rest->taken, rest->runs);
    }
    move_on(entry, KYMO_RUNNING_COPY, 0, next->task, KYMO_PHASE_RUNNING, node);
    if (kymo_load_64(&next->woken) != 0)
        kymo_bill_wake(step->recorder, step->executor, node, next, rest->since + rest->taken);
}

void kymo_switch_slot_(kymo_executor *executor, struct kymo_task_slot *next, uint32_t reason)
{
    struct step step = {
        .recorder = kymo_running(), .records = true, .reason = reason & ~KYMO_BEGINS_PASS};

    name_slot(executor, next);
    if (step.recorder == NULL)
        return;
    if (kymo_likely(kymo_is_on(KYMO_RUN_EVENTS) && is_usual(&step, executor, true))) {
        uint32_t node = kymo_load(&next->owner);
        struct kymo_item items[4] = {[2] = {KYMO_OWN_RUN_TASK, next->task},
                                     [3] = {KYMO_OWN_RUN_BEGIN, kymo_run_key(step.executor, node)}};

        if (kymo_likely(end_quickly(&step, items, 4, KYMO_PHASE_BETWEEN_RUNS))) {
            if ((reason & KYMO_BEGINS_PASS) != 0)
                kymo_count_in(&step.entry->passes);
            begin_next(&step, next, node);
            return;
        }
    }
    switch_anyhow(executor, next, reason);
}

void kymo_end_slot_(kymo_executor *executor, struct kymo_task_slot *running,
                    enum kymo_reason reason)
{
    name_slot(executor, running);
    kymo_obey_fiber(executor, running, reason, KYMO_HOOK_END);
    kymo_port_context()->fiber_slot = NULL;
}

#endif
