/* On firmware, the hooks around an executor's rest, unless they end a long pass. */
#include "core/passes.h"
#include "core/tasks.h"
#include "core/wakes.h"

#if KYMO_WITH_ACCOUNTING && KYMO_ON_FIRMWARE

#include "core/masked_steps.h"

/*
 * The entry of an executor that rests on this core, with the next phase dated in the copy that is
 * out of force. NULL if the general way is needed.
 */
static struct kymo_executor_entry *leave_rest(const kymo_executor *handle, struct kymo_claim *claim)
{
    if (kymo_running() == NULL || kymo_handle_index(handle) >= KYMO_EXECUTOR_SLOTS)
        return NULL;

    struct kymo_executor_entry *entry = entry_of(base_of(handle));
    const struct kymo_executor_state *rest = &entry->copies[KYMO_RESTING_COPY];

    if (kymo_load_own(&entry->owner) != kymo_port_context()->thread + 1 ||
        entry->version % 2 != KYMO_RESTING_COPY ||
        (rest->phase != KYMO_PHASE_IDLE &&
         (rest->phase != KYMO_PHASE_BETWEEN_RUNS ||
          kymo_is_long_pass(NULL, kymo_executor_pass(entry), rest->since))))
        return NULL;
    date_phase(entry, KYMO_RUNNING_COPY, kymo_claim_time(claim));
    return kymo_claim_in_window(claim, true) ? entry : NULL;
}

/* kymo_nest_place, with a short cut for the base. */
static uint32_t place(const kymo_executor *handle, bool runs)
{
    struct kymo_context *context = kymo_port_context();
    uint32_t executor = kymo_handle_index(handle);

    if (context->stack == base_of(handle)) {
        context->stack = kymo_stack_with_base(executor, runs);
        return 0;
    }
    /* This drops the runs that other cores have ended. */
    if (!KYMO_ONE_CORE)
        kymo_nest_find(kymo_registry(), executor + 1);
    return kymo_nest_place(kymo_registry(), executor, runs);
}

void kymo_begin_after_rest(kymo_executor *handle, uintptr_t task)
{
    struct kymo_found_task found = kymo_find_task(NULL, kymo_handle_set(handle), task);
    struct kymo_claim claim;
    kymo_port_hold hold = kymo_mask_interrupts();
    struct kymo_executor_entry *entry = leave_rest(handle, &claim);

    if (entry == NULL) {
        kymo_restore_interrupts(hold);
        kymo_change_phase(handle, task, KYMO_HOOK_BEGIN);
        return;
    }

    uint32_t level = place(handle, true);
    struct kymo_executor_state *rest = &entry->copies[KYMO_RESTING_COPY];
    struct kymo_executor_state *run = &entry->copies[KYMO_RUNNING_COPY];
    uint64_t now = run->since + run->taken;

    if (rest->phase == KYMO_PHASE_IDLE)
        run->idle_ticks += run->since - rest->since;
    if (rest->phase == KYMO_PHASE_IDLE || entry->passes != entry->pass_number)
        kymo_begin_pass(entry, run->since, run->taken, rest->runs);
    begin_run(entry, &claim, base_of(handle), task, found.node);
    rest->idle_ticks = run->idle_ticks;

    /* A wake-up that comes later is for the next run. */
    bool is_woken = found.slot != NULL && kymo_is_woken(found.slot);

    kymo_restore_interrupts(hold);
    if (level != 0)
        kymo_nest_pause(NULL, level, now);
    if (is_woken)
        kymo_bill_wake(kymo_registry(), kymo_handle_index(handle), found.node, found.slot, now);
}

/* A rest ends up in its own copy, so a change from one to another goes by way of the other. */
static void go_idle(struct kymo_executor_entry *entry)
{
    struct kymo_executor_state *rest = &entry->copies[KYMO_RESTING_COPY];
    struct kymo_executor_state *other = &entry->copies[KYMO_RUNNING_COPY];

    other->phase = KYMO_PHASE_IDLE;
    flip(&entry->version);
    rest->since = other->since;
    rest->taken = other->taken;
    rest->phase = KYMO_PHASE_IDLE;
    flip(&entry->version);
}

void kymo_on_idle(kymo_executor *executor)
{
    struct kymo_claim claim;
    kymo_port_hold hold = kymo_mask_interrupts();
    struct kymo_executor_entry *entry = leave_rest(executor, &claim);

    if (entry != NULL && entry->copies[KYMO_RESTING_COPY].phase != KYMO_PHASE_IDLE) {
        kymo_put_one(&claim, KYMO_OWN_IDLE, kymo_handle_index(executor));
        go_idle(entry);
        place(executor, false);
    }
    kymo_restore_interrupts(hold);
    if (entry == NULL)
        kymo_change_phase(executor, 0, KYMO_HOOK_IDLE);
}

#endif
