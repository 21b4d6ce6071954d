/*
 * The fast path on firmware for going idle, and for a run that ends idle time, begins a pass,
 * follows a wake-up or preempts another. The end of a long pass takes the slow path.
 *
 * On a Cortex-M3, going idle takes 116 instructions and such a run 417, against 510 and 834 without
 * this file, for about 710 bytes of flash.
 */
#include "core/passes.h"
#include "core/tasks.h"
#include "core/wakes.h"

#if KYMO_WITH_ACCOUNTING && KYMO_ON_FIRMWARE

#include "core/masked_fast_path.h"

/*
 * Returns the entry of an executor that is on this core and not in a run, with the next phase's
 * start in the spare copy. NULL if the slow path is needed.
 */
static struct kymo_executor_entry *prepare_from_idle(const kymo_executor *handle,
                                                     struct kymo_claim *claim)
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
    set_phase_start(entry, KYMO_RUNNING_COPY, kymo_claim_time(claim));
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

void kymo_begin_from_idle(kymo_executor *handle, uintptr_t task)
{
    struct kymo_found_task found = kymo_find_task(NULL, kymo_handle_set(handle), task);
    struct kymo_claim claim;
    kymo_port_hold hold = kymo_mask_interrupts();
    struct kymo_executor_entry *entry = prepare_from_idle(handle, &claim);

    if (entry == NULL) {
        kymo_restore_interrupts(hold);
        kymo_account_slow(handle, task, KYMO_HOOK_BEGIN);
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

/*
 * An idle state must end in the resting copy. That copy is current, so the other takes over while
 * it is written.
 */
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
    struct kymo_executor_entry *entry = prepare_from_idle(executor, &claim);

    if (entry != NULL && entry->copies[KYMO_RESTING_COPY].phase != KYMO_PHASE_IDLE) {
        kymo_put_one(&claim, KYMO_OWN_IDLE, kymo_handle_index(executor));
        go_idle(entry);
        place(executor, false);
    }
    kymo_restore_interrupts(hold);
    if (entry == NULL)
        kymo_account_slow(executor, 0, KYMO_HOOK_IDLE);
}

#endif
