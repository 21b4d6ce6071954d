/*
 * The slow path, which takes any hook in any state. It records the executor's change of phase and
 * bills the time before it, with one read of the counter.
 */
#include "core/slow_path.h"

#include "core/catalog.h"
#include "core/classes.h"
#include "core/nesting.h"
#include "core/passes.h"
#include "core/ring.h"
#include "core/shared_executor.h"
#include "core/task_states.h"
#include "core/tasks.h"
#include "core/threads.h"
#include "core/wakes.h"

#if KYMO_WITH_ACCOUNTING

struct change {
    struct kymo_recorder *recorder;
    uint32_t executor;
    struct kymo_executor_entry *entry;
    const struct kymo_executor_state *old;
    bool ends_run;
    enum kymo_phase next;
    uintptr_t task;
    struct kymo_found_task found;
    struct kymo_interval interval;
};

static enum kymo_phase phase_after(enum kymo_hook hook)
{
    return hook == KYMO_HOOK_END    ? KYMO_PHASE_BETWEEN_RUNS
           : hook == KYMO_HOOK_IDLE ? KYMO_PHASE_IDLE
                                    : KYMO_PHASE_RUNNING;
}

static struct change plan_change(struct kymo_recorder *recorder, const kymo_executor *handle,
                                 const struct kymo_executor_state *old, enum kymo_hook hook,
                                 uintptr_t task)
{
    struct kymo_executor_entry *entry = &kymo_view(recorder)->executors[kymo_handle_index(handle)];
    bool ends_run = old->phase == KYMO_PHASE_RUNNING;
    bool begins_run = phase_after(hook) == KYMO_PHASE_RUNNING;

    return (struct change){
        .recorder = recorder,
        .executor = kymo_handle_index(handle),
        .entry = entry,
        .old = old,
        .ends_run = ends_run,
        .next = phase_after(hook),
        .task = begins_run ? task : 0,
        .found = begins_run ? kymo_find_run(recorder, kymo_handle_index(handle),
                                            kymo_handle_set(handle), task)
                            : (struct kymo_found_task){0},
        .interval = {&entry->taken, old->since, ends_run, 0},
    };
}

/* Readers act on the second item of each pair, so a loss that cuts a pair does no harm. */
static uint32_t list_items(const struct change *change, uint64_t ticks, struct kymo_item items[4])
{
    uint32_t reason =
        kymo_fiber_slot(change->executor) != NULL ? kymo_port_context()->fiber_reason : 0;
    uint32_t count = change->ends_run ? 2 : 0;

    items[0] = (struct kymo_item){KYMO_OWN_RUN_LENGTH, kymo_length_data(ticks)};
    items[1] = (struct kymo_item){
        KYMO_OWN_RUN_END, kymo_end_data(kymo_run_key(change->executor, change->old->node), reason)};
    items[2] = items[3] = (struct kymo_item){0};
    if (change->next == KYMO_PHASE_RUNNING) {
        items[count++] = (struct kymo_item){KYMO_OWN_RUN_TASK, change->task};
        items[count++] = (struct kymo_item){KYMO_OWN_RUN_BEGIN,
                                            kymo_run_key(change->executor, change->found.node)};
    } else if (change->next == KYMO_PHASE_IDLE) {
        items[count++] = (struct kymo_item){KYMO_OWN_IDLE, change->executor};
    }
    return count;
}

static void follow_passes(const struct change *change, uint64_t since)
{
    const struct kymo_executor_state *old = change->old;
    const struct kymo_pass *pass = kymo_executor_pass(change->entry);
    uint64_t runs = old->runs + change->ends_run;
    bool was_idle = !change->ends_run && old->phase != KYMO_PHASE_BETWEEN_RUNS;
    bool begins =
        change->next == KYMO_PHASE_RUNNING && (was_idle || change->entry->passes != pass->number);

    if (!was_idle && (begins || change->next == KYMO_PHASE_IDLE))
        kymo_end_pass(change->recorder, change->executor, pass,
                      change->ends_run ? since : old->since,
                      change->ends_run ? change->interval.taken : old->taken, runs);
    if (begins)
        kymo_begin_pass(change->entry, since, change->interval.taken, runs);
}

static void apply_change(const struct change *change, uint64_t now)
{
    struct kymo_recorder *recorder = change->recorder;
    const struct kymo_executor_state *old = change->old;
    uint64_t ticks = kymo_interval_ticks(&change->interval, now);
    uint64_t since = change->interval.since + ticks;
    bool ends_run = change->ends_run;
    bool ends_idle = !ends_run && old->phase == KYMO_PHASE_IDLE;

    if (ends_run)
        kymo_bill_run(recorder, change->executor, old, ticks,
                      (struct kymo_moment){now, change->interval.taken});
    follow_passes(change, since);
    if (change->found.slot != NULL && kymo_is_woken(change->found.slot))
        kymo_bill_wake(recorder, change->executor, change->found.node, change->found.slot, now);

    kymo_commit_state(
        change->entry,
        &(struct kymo_executor_state){
            .since = since,
            .taken = change->interval.taken,
            .idle_ticks = old->idle_ticks + (ends_idle ? ticks : 0),
            .run_ticks = old->run_ticks + (ends_run ? ticks : 0),
            .runs = old->runs + ends_run,
            .stalls = old->stalls + (ends_run && ticks > kymo_fixed(recorder)->stall_ticks &&
                                     (KYMO_ON_FIRMWARE || !kymo_may_block(change->entry->set))),
            .task = change->task,
            .phase = change->next,
            .node = change->found.node,
        });
    if (kymo_load(&kymo_table_hooks) != NULL)
        kymo_table_hooks->change(change->executor, old, ticks, kymo_executor_state(change->entry));
}

/* Counts a hook that does not pair up. Returns false if the hook changes nothing. */
static bool check_pairing(struct kymo_recorder *recorder, const struct kymo_executor_state *state,
                          enum kymo_hook hook, uintptr_t task)
{
    bool is_running = state->phase == KYMO_PHASE_RUNNING;

    /* Recording may have started in the middle of this run. */
    if (hook == KYMO_HOOK_END && state->phase == KYMO_PHASE_UNSTARTED)
        return false;
    if (hook == KYMO_HOOK_END ? !is_running || state->task != task
                              : hook == KYMO_HOOK_BEGIN && is_running)
        kymo_count_shortfall(recorder, KYMO_UNPAIRED_HOOKS);
    return hook == KYMO_HOOK_END ? is_running
                                 : hook != KYMO_HOOK_IDLE || state->phase != KYMO_PHASE_IDLE;
}

static void start_executor(struct kymo_executor_entry *entry, uint32_t set)
{
    /* A hook that was still running during a restart may have left an old state here. */
    entry->copies[0] = entry->copies[1] = (struct kymo_executor_state){0};
    entry->pass_copies[0] = entry->pass_copies[1] = (struct kymo_pass){0};
    entry->pass_number = entry->runs_before_pass = 0;
    entry->set = set;
}

/* Whether the recording of that generation has been stopped meanwhile. */
static bool was_stopped(const struct kymo_recorder *recorder, uint32_t generation)
{
    kymo_fence_acquire();
    return kymo_running() != recorder || kymo_load(&recorder->generation) != generation;
}

void kymo_account_slow(const kymo_executor *handle, uintptr_t task, enum kymo_hook hook)
{
    struct kymo_recorder *recorder = kymo_running_after_any_fork();
    uint32_t executor = kymo_handle_index(handle);
    bool begins_run = phase_after(hook) == KYMO_PHASE_RUNNING;

    if (recorder == NULL)
        return;
    if (kymo_is_shared_executor(executor))
        kymo_shared_executor_hook(recorder, handle, begins_run, task);
    if (executor >= kymo_view(recorder)->shape.executors)
        return;
    kymo_register_thread(recorder);

    uint32_t generation = kymo_port_context()->generation;
    struct kymo_executor_entry *entry = &kymo_view(recorder)->executors[executor];

    if (kymo_load(&entry->owner) == 0)
        start_executor(entry, kymo_handle_set(handle));

    /* A copy, since a restart can empty the region at any moment. */
    const struct kymo_executor_state old = *kymo_executor_state(entry);

    if (was_stopped(recorder, generation) || !check_pairing(recorder, &old, hook, task))
        return;

    if ((hook == KYMO_HOOK_SWITCH || hook == KYMO_HOOK_IDLE) && KYMO_WITH_NESTING)
        kymo_nest_end_interrupts(recorder, executor);

    struct change change = plan_change(recorder, handle, &old, hook, task);
    bool ends_run = change.ends_run;
    struct kymo_item items[4];
    uint32_t count = list_items(&change, 0, items);
    uint32_t old_level = kymo_nest_find(recorder, executor + 1);
    uint32_t level =
        old_level != KYMO_NO_LEVEL ? old_level : kymo_nest_place(recorder, executor, begins_run);
    uint64_t now = kymo_is_on(KYMO_RUN_EVENTS) && entry->set != KYMO_SET_OF_SELF
                       ? kymo_ring_write(recorder, items, count, &change.interval)
                       : kymo_interval_counter(&change.interval);

    if (was_stopped(recorder, generation))
        return;
    if (old.phase == KYMO_PHASE_UNSTARTED)
        kymo_store_64(&entry->origin, kymo_interval_ticks(&change.interval, now));
    if (ends_run)
        kymo_nest_take(recorder, old_level, kymo_interval_ticks(&change.interval, now));
    if (begins_run)
        kymo_nest_pause(recorder, level, now);
    apply_change(&change, now);
    if (!begins_run)
        kymo_nest_pop(recorder, level);
}

#endif
