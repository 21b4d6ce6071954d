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
    name_slot(executor, next);
    if (kymo_running() == NULL)
        return;
    if ((reason & KYMO_BEGINS_PASS) != 0)
        kymo_on_pass(executor);
    kymo_obey_fiber(executor, next, reason & ~KYMO_BEGINS_PASS, KYMO_HOOK_SWITCH);
}

/*
 * move_on twice, to a rest and on to the next run, with the totals kept in registers between. Each
 * call in it comes last, so it saves nothing.
 */
KYMO_HOT void begin_next(const struct step *step, uint64_t ticks, struct kymo_task_slot *next,
                         uint32_t node, bool begins_pass)
{
    struct kymo_executor_entry *entry = step->entry;
    struct kymo_executor_state *rest = &entry->copies[KYMO_RESTING_COPY];
    struct kymo_executor_state *run = &entry->copies[KYMO_RUNNING_COPY];
    uint64_t since = run->since + ticks;
    uint64_t run_ticks = run->run_ticks + ticks;
    uint64_t runs = run->runs + 1;
    uint32_t version = kymo_next_version(&entry->version);

    kymo_store_64(&rest->since, since);
    kymo_store_64(&rest->run_ticks, run_ticks);
    kymo_store_64(&rest->runs, runs);
    kymo_store(&rest->phase, KYMO_PHASE_BETWEEN_RUNS);
    /* Partner of both stores of the version: kymo_read_committed. */
    kymo_store_release(&entry->version, version);
    if (begins_pass)
        kymo_count_in(&entry->passes);
    if (begins_pass || kymo_unlikely(entry->passes != entry->pass_number)) {
        if (kymo_is_long_pass(step->recorder, kymo_executor_pass(entry), since)) {
            kymo_begin_with_more(step->recorder, entry, 0, next->task, next, node);
            return;
        }
        kymo_begin_pass(entry, since, rest->taken, runs);
    }
    kymo_fence_release();
    kymo_store_64(&run->since, since);
    kymo_store_64(&run->run_ticks, run_ticks);
    kymo_store_64(&run->runs, runs);
    kymo_store_64(&run->task, next->task);
    kymo_store(&run->node, node);
    kymo_store_release(&entry->version, version + 1);
    if (kymo_load_64(&next->woken) != 0)
        kymo_bill_wake_quickly(step->recorder, step->executor, node, next, since + rest->taken);
}

void kymo_switch_slot_(kymo_executor *executor, struct kymo_task_slot *next, uint32_t reason)
{
    struct step step = {
        .recorder = kymo_running(), .records = true, .reason = reason & ~KYMO_BEGINS_PASS};
    uint64_t ticks;

    /* The run that ends began by switch_anyhow or after one, so the executor is named already. */
    kymo_port_context()->fiber_slot = next;
    if (kymo_likely(step.recorder != NULL && kymo_is_on(KYMO_RUN_EVENTS) &&
                    measure_usual_run(&step, executor, &ticks) && find_cell(&step, ticks))) {
        uint32_t node = kymo_load(&next->owner);
        struct kymo_item items[4] = {[2] = {KYMO_OWN_RUN_TASK, next->task},
                                     [3] = {KYMO_OWN_RUN_BEGIN, kymo_run_key(step.executor, node)}};

        if (kymo_likely(bill_run(&step, ticks, items, 4))) {
            begin_next(&step, ticks, next, node, (reason & KYMO_BEGINS_PASS) != 0);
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
