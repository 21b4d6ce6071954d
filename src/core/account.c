/*
 * An executor's hooks on a hosted port. This is the fast path, for an executor that belongs to this
 * thread, is not nested, and was not interrupted. It checks all that before it changes anything,
 * and otherwise falls back on kymo_account_slow.
 *
 * It repeats a part of slow_path.c because that pays. On x86-64, a begin and an end take about 400
 * instructions here and 1,750 there, and a switch 290 and 1,000.
 */
#include "core/classes.h"
#include "core/passes.h"
#include "core/wakes.h"

#if KYMO_WITH_ACCOUNTING && !KYMO_ON_FIRMWARE

#include "core/fast_path.h"

KYMO_HOT struct kymo_found_task find_task(const struct hook_call *call, const kymo_executor *handle,
                                          uintptr_t task)
{
    return call->slot != NULL ? (struct kymo_found_task){call->slot, kymo_load(&call->slot->owner)}
                              : kymo_find_task(call->recorder, kymo_handle_set(handle), task);
}

/* A large table misses the cache, so a task's first slots are fetched while the counter is read. */
KYMO_HOT struct kymo_task_slot *prefetch_home(const struct hook_call *call, uint32_t set,
                                              uintptr_t task)
{
    struct kymo_task_slot *home =
        kymo_slot_at(call->recorder, kymo_task_home(call->recorder, set, task));

    __builtin_prefetch(&home->task);
    __builtin_prefetch(&home[1].owner);
    return home;
}

static void end_pass(const struct kymo_recorder *recorder, const struct kymo_executor_entry *entry)
{
    const struct kymo_executor_state *rest = &entry->copies[KYMO_RESTING_COPY];

    kymo_end_pass(recorder, (uint32_t)(entry - recorder->view.executors), kymo_executor_pass(entry),
                  rest->since, rest->taken, rest->runs);
}

/*
 * Begins a run that also ends idle time, begins a pass or follows a wake-up. It is out of line, so
 * that a plain begin calls nothing.
 */
__attribute__((noinline)) static void begin_run_in_full(struct kymo_recorder *recorder,
                                                        struct kymo_executor_entry *entry,
                                                        uint64_t ticks, uintptr_t task,
                                                        struct kymo_task_slot *slot, uint32_t node)
{
    const struct kymo_executor_state *rest = &entry->copies[KYMO_RESTING_COPY];
    bool was_idle = rest->phase == KYMO_PHASE_IDLE;
    uint64_t since = rest->since + ticks;

    if (was_idle || entry->passes != entry->pass_number) {
        if (!was_idle)
            end_pass(recorder, entry);
        kymo_begin_pass(entry, since, rest->taken, rest->runs);
    }
    if (slot != NULL && kymo_load_64(&slot->woken) != 0)
        kymo_bill_wake_fast(recorder, (uint32_t)(entry - recorder->view.executors), node, slot,
                            since + rest->taken);

    commit_begin(entry, ticks, was_idle ? ticks : 0, task, node);
}

KYMO_HOT void begin_run(const struct hook_call *call, uint64_t ticks, uintptr_t task,
                        struct kymo_found_task found)
{
    struct kymo_executor_entry *entry = call->entry;

    if (kymo_likely(entry->copies[KYMO_RESTING_COPY].phase == KYMO_PHASE_BETWEEN_RUNS &&
                    entry->passes == entry->pass_number &&
                    (found.slot == NULL || kymo_load_64(&found.slot->woken) == 0)))
        commit_phase(entry, KYMO_RUNNING_COPY, ticks, task, KYMO_PHASE_RUNNING, found.node);
    else
        begin_run_in_full(call->recorder, entry, ticks, task, found.slot, found.node);
}

KYMO_HOT bool begin_fast(struct hook_call *call, const kymo_executor *handle, uintptr_t task)
{
    uint64_t ticks;

    if (!kymo_likely(is_fast_case(call, handle, false) && call->old->phase != KYMO_PHASE_UNSTARTED))
        return false;

    uint32_t set = kymo_handle_set(handle);
    struct kymo_task_slot *home = call->slot == NULL ? prefetch_home(call, set, task) : NULL;

    /*
     * The run joins the nesting stack before the counter is read, and leaves it after the next
     * read, so that no signal handler's time is missed.
     */
    kymo_port_context()->stack = kymo_stack_with_base(call->executor, true);
    kymo_order_for_handlers();
    if (!kymo_likely(measure(call, &ticks)))
        return false;

    struct kymo_found_task found = call->slot == NULL
                                       ? kymo_find_task_at(call->recorder, home, set, task)
                                       : find_task(call, handle, task);
    const struct kymo_item items[4] = {
        {KYMO_OWN_RUN_TASK, task}, {KYMO_OWN_RUN_BEGIN, kymo_run_key(call->executor, found.node)}};

    if (!kymo_likely(record(call, items, 2)))
        return false;
    begin_run(call, ticks, task, found);
    return true;
}

KYMO_HOT void leave_stack(void)
{
    kymo_order_for_handlers();
    kymo_port_context()->stack &= ~KYMO_STACK_BASE_RUNS;
}

KYMO_HOT bool end_fast(struct hook_call *call, const kymo_executor *handle, uintptr_t task)
{
    uint64_t ticks;

    if (!kymo_likely(measure_run(call, handle, &ticks)))
        return false;
    if (kymo_unlikely(call->old->task != task)) {
        abandon(call);
        return false;
    }
    if (!kymo_likely(find_cell(call, ticks) &&
                     bill_run(call, ticks, (struct kymo_item[4]){{0}}, 2)))
        return false;
    commit_phase(call->entry, KYMO_RESTING_COPY, ticks, 0, KYMO_PHASE_BETWEEN_RUNS, 0);
    leave_stack();
    return true;
}

/*
 * Ends one run and begins the next. This is commit_phase twice, to the resting copy and back, with
 * the totals kept in registers. Its calls come last, so no value has to outlive one.
 */
KYMO_HOT void commit_switch(const struct hook_call *call, uint64_t ticks, uintptr_t task,
                            struct kymo_found_task found)
{
    struct kymo_executor_entry *entry = call->entry;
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
    if (call->begins_pass)
        kymo_count_in(&entry->passes);
    if (call->begins_pass || kymo_unlikely(entry->passes != entry->pass_number)) {
        if (kymo_is_long_pass(call->recorder, kymo_executor_pass(entry), since)) {
            begin_run_in_full(call->recorder, entry, 0, task, found.slot, found.node);
            return;
        }
        kymo_begin_pass(entry, since, rest->taken, runs);
    }
    kymo_fence_release();
    kymo_store_64(&run->since, since);
    kymo_store_64(&run->run_ticks, run_ticks);
    kymo_store_64(&run->runs, runs);
    kymo_store_64(&run->task, task);
    kymo_store(&run->node, found.node);
    kymo_store_release(&entry->version, version + 1);
    if (found.slot != NULL && kymo_load_64(&found.slot->woken) != 0)
        kymo_bill_wake_fast(call->recorder, call->executor, found.node, found.slot,
                            since + rest->taken);
}

KYMO_HOT bool switch_fast(struct hook_call *call, const kymo_executor *handle, uintptr_t task)
{
    uint64_t ticks;

    if (!kymo_likely(measure_run(call, handle, &ticks) && find_cell(call, ticks)))
        return false;

    struct kymo_found_task found = find_task(call, handle, task);
    struct kymo_item items[4] = {
        [2] = {KYMO_OWN_RUN_TASK, task},
        [3] = {KYMO_OWN_RUN_BEGIN, kymo_run_key(call->executor, found.node)}};

    if (!kymo_likely(bill_run(call, ticks, items, 4)))
        return false;
    commit_switch(call, ticks, task, found);
    return true;
}

KYMO_HOT bool idle_between_runs(struct hook_call *call)
{
    const struct kymo_item items[4] = {{KYMO_OWN_IDLE, call->executor}};
    uint64_t ticks;

    if (!measure(call, &ticks) || !record(call, items, 1))
        return false;

    struct kymo_executor_state state = *call->old;

    end_pass(call->recorder, call->entry);
    state.since += ticks;
    state.phase = KYMO_PHASE_IDLE;
    kymo_commit_state(call->entry, &state);
    return true;
}

KYMO_HOT bool idle_fast(struct hook_call *call, const kymo_executor *handle)
{
    if (is_fast_case(call, handle, false)) {
        kymo_port_context()->stack = kymo_stack_with_base(call->executor, false);
        kymo_order_for_handlers();
        return call->old->phase == KYMO_PHASE_IDLE ||
               (call->old->phase == KYMO_PHASE_BETWEEN_RUNS && idle_between_runs(call));
    }
    if (!end_to_idle(call, handle))
        return false;
    end_pass(call->recorder, call->entry);
    leave_stack();
    return true;
}

KYMO_HOT bool try_fast_path(struct hook_call *call, const kymo_executor *handle, uintptr_t task,
                            enum kymo_hook hook)
{
    if (hook == KYMO_HOOK_BEGIN)
        return begin_fast(call, handle, task);
    if (hook == KYMO_HOOK_IDLE)
        return idle_fast(call, handle);
    if (hook == KYMO_HOOK_END)
        return end_fast(call, handle, task);
    return kymo_likely(has_fast_stack(handle, true)) ? switch_fast(call, handle, task)
                                                     : begin_fast(call, handle, task);
}

KYMO_HOT void run_hook(const kymo_executor *handle, uintptr_t task, enum kymo_hook hook,
                       bool records)
{
    struct hook_call call = {.recorder = kymo_running(), .records = records};

    if (!kymo_likely(call.recorder != NULL && try_fast_path(&call, handle, task, hook)))
        kymo_account_slow(handle, task, hook);
}

/* Each hook is compiled twice, with events on and off, so that it tests for that only once. */
#define DEFINE_HOOK(name, hook)                                                                    \
    __attribute__((noinline)) static void name##_recorded(const kymo_executor *handle,             \
                                                          uintptr_t task)                          \
    {                                                                                              \
        run_hook(handle, task, hook, true);                                                        \
    }                                                                                              \
    __attribute__((noinline)) static void name##_unrecorded(const kymo_executor *handle,           \
                                                            uintptr_t task)                        \
    {                                                                                              \
        run_hook(handle, task, hook, false);                                                       \
    }                                                                                              \
    KYMO_HOT void name(const kymo_executor *handle, uintptr_t task)                                \
    {                                                                                              \
        if (kymo_likely(kymo_is_on(KYMO_RUN_EVENTS)))                                              \
            name##_recorded(handle, task);                                                         \
        else if (kymo_running() != NULL)                                                           \
            name##_unrecorded(handle, task);                                                       \
    }

DEFINE_HOOK(begin, KYMO_HOOK_BEGIN)
DEFINE_HOOK(end, KYMO_HOOK_END)
DEFINE_HOOK(switch_to, KYMO_HOOK_SWITCH)
DEFINE_HOOK(go_idle, KYMO_HOOK_IDLE)

void kymo_on_run_begin(kymo_executor *executor, uintptr_t task)
{
    begin(executor, task);
}

void kymo_on_run_end(kymo_executor *executor, uintptr_t task)
{
    end(executor, task);
}

void kymo_on_switch(kymo_executor *executor, uintptr_t next)
{
    switch_to(executor, next);
}

void kymo_on_idle(kymo_executor *executor)
{
    go_idle(executor, 0);
}

/* A fiber's hook in any state. The slow path finds the fiber's slot and reason in the context. */
KYMO_HOT void run_fiber_hook(kymo_executor *handle, struct kymo_task_slot *slot,
                             enum kymo_reason reason, enum kymo_hook hook)
{
    struct hook_call call = {.recorder = kymo_running(),
                             .records = kymo_is_on(KYMO_RUN_EVENTS),
                             .slot = slot,
                             .reason = reason};

    kymo_port_context()->fiber_executor = handle;
    kymo_port_context()->fiber_slot = slot;
    if (call.recorder == NULL || kymo_likely(try_fast_path(&call, handle, slot->task, hook)))
        return;
    kymo_port_context()->fiber_reason = reason;
    kymo_account_slow(handle, slot->task, hook);
}

__attribute__((noinline)) static void switch_fiber(kymo_executor *executor,
                                                   struct kymo_task_slot *next, uint32_t reason)
{
    if ((reason & KYMO_BEGINS_PASS) != 0 && kymo_running() != NULL)
        kymo_on_pass(executor);
    run_fiber_hook(executor, next, reason & ~KYMO_BEGINS_PASS, KYMO_HOOK_SWITCH);
}

/*
 * A switch from one fiber to another, with events on, is tried first on its own. On x86-64 that
 * saves about 35 of a yield's 420 instructions, and 50 of a channel handoff's 855.
 */
void kymo_switch_slot_(kymo_executor *executor, struct kymo_task_slot *next, uint32_t reason)
{
    struct hook_call call = {.recorder = kymo_running(),
                             .records = true,
                             .slot = next,
                             .reason = reason & ~KYMO_BEGINS_PASS,
                             .begins_pass = (reason & KYMO_BEGINS_PASS) != 0};

    /* An earlier switch_fiber has already put the executor in the context. */
    kymo_port_context()->fiber_slot = next;
    if (!kymo_likely(call.recorder != NULL && kymo_is_on(KYMO_RUN_EVENTS) &&
                     switch_fast(&call, executor, next->task)))
        switch_fiber(executor, next, reason);
}

void kymo_end_slot_(kymo_executor *executor, struct kymo_task_slot *running,
                    enum kymo_reason reason)
{
    run_fiber_hook(executor, running, reason, KYMO_HOOK_END);
    kymo_port_context()->fiber_slot = NULL;
}

#endif
