/* An executor's hooks: each is a change of phase, recorded and billed with one counter read. */
#include "core/catalog.h"
#include "core/classes.h"
#include "core/nesting.h"
#include "core/ring.h"
#include "core/tasks.h"
#include "core/totals.h"

struct executor {
    struct kymo_recorder *recorder;
    struct kymo_executor_entry *entry;
    uint32_t index;
    struct kymo_executor_state state;
};

/* False for NULL, and when not recording. */
static bool find_executor(const kymo_executor *handle, struct executor *executor)
{
    executor->recorder = kymo_running();
    executor->index = kymo_handle_index(handle);
    if (executor->recorder == NULL || executor->index >= executor->recorder->view.shape.executors)
        return false;
    executor->entry = &executor->recorder->view.executors[executor->index];
    return true;
}

static bool load_executor(const kymo_executor *handle, struct executor *executor)
{
    if (!find_executor(handle, executor))
        return false;
    kymo_copy_shared(&executor->state, kymo_executor_state(executor->entry),
                     sizeof executor->state);
    return true;
}

/* Returns the time of the change, and the length of the run that it ends. */
static uint64_t record_change(const struct executor *executor, enum kymo_phase next, uintptr_t task,
                              uint32_t node, uint64_t *run_ticks)
{
    bool ends_run = executor->state.phase == KYMO_PHASE_RUNNING;
    struct kymo_item items[4];
    size_t count = 0;
    uint64_t now;

    /* The event that acts comes second, so a loss that cuts a pair leaves it whole. */
    if (ends_run) {
        items[count++] = (struct kymo_item){KYMO_OWN_RUN_LENGTH, 0};
        items[count++] = (struct kymo_item){KYMO_OWN_RUN_END,
                                            kymo_run_key(executor->index, executor->state.node)};
    }
    if (next == KYMO_PHASE_RUNNING) {
        items[count++] = (struct kymo_item){KYMO_OWN_RUN_TASK, task};
        items[count++] =
            (struct kymo_item){KYMO_OWN_RUN_BEGIN, kymo_run_key(executor->index, node)};
    } else if (next == KYMO_PHASE_IDLE) {
        items[count++] = (struct kymo_item){KYMO_OWN_IDLE, executor->index};
    }
    if (kymo_is_on(KYMO_RUN_EVENTS)) {
        now = kymo_ring_write(executor->recorder, items, count, ends_run ? executor->entry : NULL);
        *run_ticks = items[0].data;
        /* A 32-bit item cannot hold every length. */
        if (items[0].data != UINTPTR_MAX)
            return now;
    } else {
        now = kymo_port_counter();
    }
    *run_ticks = kymo_open_run_ticks(executor->entry, now);
    return now;
}

static void end_run(struct executor *executor, uint64_t now, uint64_t run_ticks)
{
    struct kymo_executor_state *state = &executor->state;
    struct kymo_long_run run = {
        .key = kymo_run_key(executor->index, state->node),
        .task = state->task,
        .run_ticks = run_ticks,
        .preempted_ticks = kymo_ticks_between(state->since + run_ticks, now),
    };

    kymo_nest_leave(executor->recorder, executor->index, now);
    kymo_bill_run(executor->recorder, &run, now);
    state->runs++;
    state->run_ticks += run_ticks;
    state->interrupt_ticks += run.preempted_ticks;
    state->stalls += run_ticks > executor->recorder->stall_ticks;
    kymo_store_64(&executor->entry->preempted_ticks, 0);
    kymo_store_64(&executor->entry->preempted_origin, 0);
}

static void change_phase(struct executor *executor, enum kymo_phase next, uintptr_t task)
{
    struct kymo_executor_state *state = &executor->state;
    uint32_t node = next == KYMO_PHASE_RUNNING ? kymo_task_node(executor->recorder, task) : 0;
    uint64_t run_ticks;
    uint64_t now = record_change(executor, next, task, node, &run_ticks);

    if (state->phase == KYMO_PHASE_RUNNING)
        end_run(executor, now, run_ticks);
    else if (state->phase == KYMO_PHASE_IDLE)
        state->idle_ticks += kymo_ticks_between(state->since, now);
    else if (state->phase == KYMO_PHASE_BETWEEN_RUNS)
        state->overhead_ticks += kymo_ticks_between(state->since, now);
    state->since = now;
    state->task = task;
    state->phase = (uint16_t)next;
    state->node = (uint16_t)node;
    state->thread = kymo_port_context()->thread;
    kymo_commit(&executor->entry->version, executor->entry->copies, state, sizeof *state);
    if (next == KYMO_PHASE_RUNNING)
        kymo_nest_enter(executor->recorder, executor->index, now);
}

void kymo_on_pass(kymo_executor *handle)
{
    struct executor executor;

    if (find_executor(handle, &executor))
        kymo_store_64(&executor.entry->passes, kymo_load_64(&executor.entry->passes) + 1);
}

void kymo_on_run_begin(kymo_executor *handle, uintptr_t task)
{
    struct executor executor;

    if (!load_executor(handle, &executor))
        return;
    if (executor.state.phase == KYMO_PHASE_RUNNING)
        kymo_count_shortfall(executor.recorder, KYMO_UNPAIRED_HOOKS);
    change_phase(&executor, KYMO_PHASE_RUNNING, task);
}

void kymo_on_run_end(kymo_executor *handle, uintptr_t task)
{
    struct executor executor;

    /* Recording may have started in the middle of this run. */
    if (!load_executor(handle, &executor) || executor.state.phase == KYMO_PHASE_UNSTARTED)
        return;
    if (executor.state.phase != KYMO_PHASE_RUNNING || executor.state.task != task)
        kymo_count_shortfall(executor.recorder, KYMO_UNPAIRED_HOOKS);
    if (executor.state.phase == KYMO_PHASE_RUNNING)
        change_phase(&executor, KYMO_PHASE_BETWEEN_RUNS, 0);
}

void kymo_on_switch(kymo_executor *handle, uintptr_t next)
{
    struct executor executor;

    if (load_executor(handle, &executor))
        change_phase(&executor, KYMO_PHASE_RUNNING, next);
}

void kymo_on_idle(kymo_executor *handle)
{
    struct executor executor;

    if (load_executor(handle, &executor) && executor.state.phase != KYMO_PHASE_IDLE)
        change_phase(&executor, KYMO_PHASE_IDLE, 0);
}
