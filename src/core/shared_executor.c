#include "core/shared_executor.h"

#include "core/catalog.h"
#include "core/nesting.h"
#include "core/ring.h"
#include "core/tasks.h"
#include "core/threads.h"

#if KYMO_WITH_ACCOUNTING

/* Many threads share the one entry, so this is the only accounting that takes the lock. */
static void bill_shared_run(struct kymo_recorder *recorder, const struct kymo_frame *run,
                            uint64_t ticks, struct kymo_moment end)
{
    uint32_t executor = recorder->registered.shared_executor - 1;
    kymo_port_hold hold;

    /* After a restart, a late hook may hold an old recorder that has no shared executor. */
    if (executor >= recorder->view.shape.executors)
        return;
    kymo_port_lock(&hold);

    struct kymo_executor_entry *entry = &recorder->view.executors[executor];
    struct kymo_executor_state state = *kymo_executor_state(entry);

    state.task = run->task;
    state.node = run->node & 0xffffu;
    kymo_bill_run(recorder, executor, &state, ticks, end);
    state.phase = KYMO_PHASE_SHARED;
    state.runs++;
    state.run_ticks += ticks;
    state.stalls += ticks > recorder->stall_ticks;
    kymo_store(&entry->owner, UINT32_MAX);
    kymo_commit(&entry->version, entry->copies, &state, sizeof state);
    kymo_port_unlock(&hold);
}

static void end_run(struct kymo_recorder *recorder, uint32_t level)
{
    struct kymo_frame *frame = kymo_frame_at(level);
    struct kymo_interval interval = {&frame->taken, frame->since, false, 0};
    uint64_t now = kymo_interval_counter(&interval);
    uint64_t ticks = kymo_interval_ticks(&interval, now);

    kymo_nest_take(recorder, level, ticks);
    bill_shared_run(recorder, frame, ticks, (struct kymo_moment){now, interval.taken});
    kymo_nest_pop(recorder, level);
}

void kymo_shared_executor_hook(struct kymo_recorder *recorder, const kymo_executor *handle,
                               bool begins_run, uintptr_t task)
{
    kymo_register_thread(recorder);

    uint32_t set = kymo_handle_set(handle);
    uint32_t who = kymo_handle_index(handle) + 1;
    uint32_t level = kymo_nest_find(recorder, who);

    if (level != KYMO_NO_LEVEL)
        end_run(recorder, level);
    if (!begins_run || (level = kymo_nest_push(recorder, who)) == KYMO_NO_LEVEL)
        return;

    struct kymo_frame *frame = kymo_frame_at(level);
    struct kymo_interval interval = {&frame->taken, 0, false, 0};
    struct kymo_found_task found = kymo_find_run(recorder, who - 1, set, task);

    if (found.slot != NULL)
        kymo_store_64(&found.slot->woken, 0);
    frame->task = task;
    frame->node = set << 16 | found.node;
    kymo_store_64(&frame->taken, 0);

    uint64_t now = kymo_interval_counter(&interval);

    frame->since = kymo_interval_ticks(&interval, now);
    kymo_nest_pause(recorder, level, now);
}

#endif
