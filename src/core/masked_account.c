/*
 * A run's begin and end on firmware. The fast path runs with interrupts masked. It checks that it
 * applies before it commits anything, and otherwise falls back on masked_idle.c or the slow path.
 * Counts that differ by little are compared by their low 32 bits.
 *
 * It repeats a part of slow_path.c because that pays: a pair takes 200 instructions on a Cortex-M3,
 * against 1,270 without this file, for about 790 bytes of flash. The steps are ordered so that the
 * processor does not run out of registers.
 */
#include "core/slow_path.h"
#include "core/tasks.h"

#if KYMO_WITH_ACCOUNTING && KYMO_ON_FIRMWARE

#include "core/masked_fast_path.h"

/*
 * kymo_find_task without the call, which saves 18 instructions. False if the task was woken, or if
 * the search wraps or meets a task that found no slot.
 */
KYMO_HOT bool find_node(const kymo_executor *handle, uintptr_t task, uint32_t *node)
{
    const struct kymo_task_slot *slot =
        kymo_slot_at(NULL, kymo_task_home(NULL, kymo_handle_set(handle), task));

    do {
        /* Partner: insert. */
        uint32_t owner = KYMO_ONE_CORE ? slot->owner : kymo_load_acquire(&slot->owner);

        /* A free slot's owner is zero, so subtracting one makes it match no set. */
        if (kymo_likely(kymo_load_own(&slot->task) == task &&
                        ((owner - 1) ^ (uintptr_t)handle) >> 16 == 0)) {
            *node = owner & UINT16_MAX;
            return !kymo_is_woken(slot);
        }
        *node = KYMO_NODE_UNNAMED;
        if (kymo_load(&slot->passed) == 0)
            return true;
    } while (kymo_load(&slot->passed) < KYMO_SLOT_REFUSED &&
             slot++ != kymo_slot_at(NULL, UINT32_MAX));
    return false;
}

KYMO_HOT bool begin_fast(const kymo_executor *handle, uintptr_t task)
{
    struct kymo_context *context = kymo_port_context();
    uint32_t base = base_of(handle);
    struct kymo_claim claim;
    uint32_t node;

    /* A NULL handle gives zero, which would match an empty stack. */
    if (base == 0 || context->stack != base)
        return false;

    struct kymo_executor_entry *entry = entry_of(base);

    if (!is_still_here(entry) ||
        entry->copies[KYMO_RESTING_COPY].phase != KYMO_PHASE_BETWEEN_RUNS ||
        (uint32_t)entry->passes != (uint32_t)entry->pass_number || !find_node(handle, task, &node))
        return false;
    set_phase_start(entry, KYMO_RUNNING_COPY, kymo_claim_time(&claim));
    next_step();
    if (!kymo_claim_in_window(&claim, true))
        return false;
    context->stack = base + KYMO_STACK_BASE_RUNS;
    begin_run(entry, &claim, base, task, node);
    return true;
}

/* kymo_add_run for a processor with few registers. It saves 17 instructions and 48 bytes. */
KYMO_HOT void add_run(struct kymo_cell *cell, const struct kymo_executor_entry *entry,
                      uint64_t runs, uint32_t ticks)
{
    uint32_t version = cell->version;
    /* Moving the cell's address both ways by `offset` swaps the two copies without a branch. */
    size_t offset = -(size_t)(version & 1) & sizeof cell->copies[0];
    const struct kymo_cell *ahead = (void *)((uint8_t *)cell + offset);
    struct kymo_cell *behind = (void *)((uint8_t *)cell - offset);
    const struct kymo_run_totals *old = ahead->copies;
    struct kymo_run_totals *next = behind->copies + 1;

    next->last_run = runs;
    next->runs = old->runs + 1;
    next_step();
    next->run_ticks = old->run_ticks + ticks;
    next_step();
    if (KYMO_KEEPS_HOLDUPS && old->last_run > entry->runs_before_pass) {
        next->pass_runs = old->pass_runs + 1;
        next_step();
        next->pass_ticks = old->pass_ticks + ticks;
        next_step();
    } else if (KYMO_KEEPS_HOLDUPS) {
        next->pass_runs = 1;
        next->pass_ticks = ticks;
    }
    /* Partner: kymo_read_committed. */
    kymo_store_release(&cell->version, version + 1);
    kymo_fence_release();
}

/* A bound under which no run is long. It has eight significant bits, to fit in an instruction. */
KYMO_HOT uint32_t short_limit(void)
{
    uint32_t ticks = (uint32_t)kymo_fixed(NULL)->long_ticks;

    return ticks & ~(UINT32_MAX >> 8 >> __builtin_clz(ticks));
}

/* Whether the innermost run is of that executor. */
KYMO_HOT bool is_innermost(uint32_t base)
{
    uint32_t stack = kymo_port_context()->stack;
    uint32_t depth = stack & KYMO_STACK_DEPTH;

    return kymo_likely(stack == base + KYMO_STACK_BASE_RUNS) ||
           (depth != 0 && (base >> 16) - 1 < KYMO_EXECUTOR_SLOTS &&
            kymo_frame_at(depth)->who == base >> 16);
}

/* Ends the innermost run, if it is neither long nor its node's longest. Leaves it on the stack. */
KYMO_HOT bool end_fast(uint32_t base, uintptr_t task, uint32_t *ticks)
{
    struct kymo_executor_entry *entry = entry_of(base);
    struct kymo_executor_state *old = &entry->copies[KYMO_RUNNING_COPY];
    struct kymo_executor_state *next = &entry->copies[KYMO_RESTING_COPY];
    struct kymo_claim claim;

    if (!is_still_here(entry) || (uintptr_t)old->task != task)
        return false;

    uint32_t key = key_of(base, old->node);
    uint32_t number = kymo_linked_cell(NULL, kymo_run_executor(key), old->node);
    struct kymo_cell *cell = kymo_as_base(&kymo_view(NULL)->cells[number]);

    if (cell->tag - 1 != key)
        return false;
    /* This copy is not current, and the slow path would overwrite all of it. */
    set_phase_start(entry, KYMO_RESTING_COPY, kymo_claim_time(&claim));

    uint64_t length = next->since - old->since;

    *ticks = (uint32_t)length;
    if (length >= short_limit() || *ticks > (uint32_t)cell->copies[0].max_run_ticks ||
        !kymo_claim_in_window(&claim, true))
        return false;
    kymo_put_pair(&claim, KYMO_OWN_RUN_LENGTH, *ticks, KYMO_OWN_RUN_END, key);

    uint64_t runs = next->runs = old->runs + 1;

    add_run(cell, entry, runs, *ticks);
    if (KYMO_HISTOGRAMS)
        kymo_count_in(
            &kymo_view(NULL)->histograms[number].run_lengths[kymo_bucket_of_short(NULL, *ticks)]);

    uint64_t run_ticks = next->run_ticks = old->run_ticks + *ticks;

    next->phase = KYMO_PHASE_BETWEEN_RUNS;
    flip(&entry->version);
    /* The other copy gets these too, so that a begin need not carry them over. */
    old->run_ticks = run_ticks;
    old->runs = runs;
    return true;
}

/* Takes the run that has just ended out of the time of those below. */
__attribute__((noinline)) static void leave_frame(uint32_t level, uint32_t ticks)
{
    kymo_nest_take(NULL, level, ticks);
    kymo_nest_pop(NULL, level);
}

void kymo_on_run_begin(kymo_executor *executor, uintptr_t task)
{
    kymo_port_hold hold = kymo_mask_interrupts();
    bool is_done = begin_fast(executor, task);

    kymo_restore_interrupts(hold);
    if (!is_done)
        kymo_begin_from_idle(executor, task);
}

void kymo_on_run_end(kymo_executor *executor, uintptr_t task)
{
    kymo_port_hold hold = kymo_mask_interrupts();
    uint32_t *stack = &kymo_port_context()->stack;
    uint32_t ticks;

    if (!is_innermost(base_of(executor)) || !end_fast(base_of(executor), task, &ticks)) {
        kymo_restore_interrupts(hold);
        kymo_account_slow(executor, task, KYMO_HOOK_END);
    } else if (kymo_likely((*stack & KYMO_STACK_DEPTH) == 0)) {
        *stack -= KYMO_STACK_BASE_RUNS;
        kymo_restore_interrupts(hold);
    } else {
        uint32_t level = *stack & KYMO_STACK_DEPTH;

        kymo_restore_interrupts(hold);
        leave_frame(level, ticks);
    }
}

void kymo_on_switch(kymo_executor *executor, uintptr_t next)
{
    kymo_account_slow(executor, next, KYMO_HOOK_SWITCH);
}

#endif
