/* Tracks each writer, which is a thread of a kymo recording: its open runs and function calls. */
#include "host/profile/runs.h"

#include "host/profile/tracker.h"

#include <stdlib.h>

uint32_t find_writer(struct writers *writers, uint32_t thread)
{
    uint32_t index = id_map_get(&writers->by_thread, thread);

    if (index == NO_INDEX && writers->list.count < THREADS_MAX) {
        index = (uint32_t)writers->list.count;
        *LIST_ADD(writers->list) =
            (struct writer){.thread = thread, .executor = NO_INDEX, .base = NO_INDEX};
        id_map_put(&writers->by_thread, thread, index);
    }
    return index;
}

/* The clock that times the writer's calls stands still outside the range. */
static uint64_t clock_of(const struct writers *writers, const struct writer *writer)
{
    return clamp_to(writers->analysis->profile.range, writer->last_ns);
}

static void close_own_calls(struct writers *writers, struct writer *writer)
{
    close_calls(&writers->analysis->calls, &writer->stack, clock_of(writers, writer),
                writer->last_ns);
}

struct attribution attribute(const struct writer *writer)
{
    if (writer == NULL)
        return (struct attribution){NO_INDEX, NO_INDEX, 0};
    if (writer->runs.count == 0)
        return (struct attribution){NO_INDEX, writer->executor, writer->thread};

    const struct writer_run *run = &writer->runs.items[writer->runs.count - 1];

    return (struct attribution){run->node, run->executor, writer->thread};
}

static struct parked_calls *find_parked(const struct writers *writers, uint64_t task_id)
{
    uint32_t index = id_map_get(&writers->parked_by_task, task_id);

    return index != NO_INDEX ? &writers->parked.items[index] : NULL;
}

void close_parked_calls(struct writers *writers, uint64_t task_id)
{
    struct parked_calls *parked = find_parked(writers, task_id);

    if (parked == NULL)
        return;
    close_calls(&writers->analysis->calls, &parked->stack, 0, parked->parked_ns);
    *parked = writers->parked.items[--writers->parked.count];
    id_map_put(&writers->parked_by_task, parked->task_id, (size_t)(parked - writers->parked.items));
    id_map_remove(&writers->parked_by_task, task_id);
}

void writer_begins_run(struct writers *writers, struct writer *writer, struct writer_run run)
{
    writer_ends_run(writers, writer, run.executor);
    if (writer->runs.count == RUNS_NESTED_MAX)
        return;
    run.start_ns = writer->last_ns;
    run.calls_below = writer->stack.calls.count;
    run.interrupts = writer->interrupts;
    *LIST_ADD(writer->runs) = run;

    struct parked_calls *parked = find_parked(writers, run.task_id);

    /* The task may have run during a gap, and returned from those calls. */
    if (parked != NULL && !has_gap_since(writers->analysis, parked->parked_ns))
        move_calls(&parked->stack, 0, 0, &writer->stack, clock_of(writers, writer));
    close_parked_calls(writers, run.task_id);
}

void writer_ends_run(struct writers *writers, struct writer *writer, uint32_t executor)
{
    size_t depth = writer->runs.count;

    writer->knows_runs = true;
    writer->executor = executor;
    /* A hook of the base executor also ends any handler that was left by longjmp. */
    if (executor == writer->base)
        writer->interrupts = 0;
    else if (writer->interrupts == 0 && (depth == 0 || writer->runs.items[0].executor == executor))
        writer->base = executor;
    while (depth > 0 && writer->runs.items[depth - 1].executor != executor)
        depth--;
    if (depth == 0)
        return;

    struct writer_run run = writer->runs.items[depth - 1];

    memmove(&writer->runs.items[depth - 1], &writer->runs.items[depth],
            (writer->runs.count-- - depth) * sizeof run);
    if (writer->stack.calls.count <= run.calls_below)
        return;
    close_parked_calls(writers, run.task_id);
    id_map_put(&writers->parked_by_task, run.task_id, writers->parked.count);

    struct parked_calls *parked = LIST_ADD(writers->parked);

    parked->task_id = writer->parked_task_id = run.task_id;
    parked->parked_ns = writer->last_ns;
    move_calls(&writer->stack, run.calls_below, clock_of(writers, writer), &parked->stack, 0);
}

void writer_calls(struct writers *writers, struct writer *writer, const struct event *event)
{
    struct call_tracker *calls = &writers->analysis->calls;

    if (event->role == ROLE_FUNCTION_ENTRY) {
        enter_function(
            calls, &writer->stack, event, clock_of(writers, writer), attribute(writer),
            writer->runs.count != 0 ? writer->runs.items[writer->runs.count - 1].calls_below : 0);
    } else if (exit_function(calls, &writer->stack, event, clock_of(writers, writer))) {
        /* A run can outlast the function that began it. */
        for (size_t i = 0; i < writer->runs.count; i++) {
            if (writer->runs.items[i].calls_below > writer->stack.calls.count)
                writer->runs.items[i].calls_below = writer->stack.calls.count;
        }
    } else {
        /* The function that ended a run was parked with that run, but it returns on this thread. */
        struct parked_calls *parked = find_parked(writers, writer->parked_task_id);

        if (parked != NULL && exit_function(calls, &parked->stack, event, 0) &&
            parked->stack.calls.count == 0)
            close_parked_calls(writers, writer->parked_task_id);
    }
}

bool is_in_handler(const struct writer *writer)
{
    return writer->interrupts >
           (writer->runs.count != 0 ? writer->runs.items[writer->runs.count - 1].interrupts : 0);
}

void writer_lost_track(struct writers *writers, struct writer *writer)
{
    close_own_calls(writers, writer);
    writer->open_interrupts.count = 0;
    writer->runs.count = 0;
    writer->interrupts = 0;
    writer->knows_runs = false;
    writer->occupied_ns = 0;
}

void forget_all_runs(struct writers *writers)
{
    for (size_t i = 0; i < writers->list.count; i++) {
        writers->list.items[i].runs.count = 0;
        writers->list.items[i].knows_runs = false;
    }
}

void close_all_calls(struct writers *writers)
{
    while (writers->parked.count > 0)
        close_parked_calls(writers, writers->parked.items[0].task_id);
    for (size_t i = 0; i < writers->list.count; i++)
        close_own_calls(writers, &writers->list.items[i]);
}

void writers_close(struct writers *writers)
{
    const struct metadata *metadata = &writers->analysis->recording->metadata;

    while (writers->parked.count > 0)
        close_parked_calls(writers, writers->parked.items[0].task_id);
    for (size_t i = 0; i < writers->list.count; i++) {
        struct writer *writer = &writers->list.items[i];

        /* A thread that was alive at the save was still in its calls, even if it was silent. */
        if (id_map_get(&metadata->live_threads, writer->thread) != NO_INDEX &&
            metadata->process.end_ns > writer->last_ns &&
            !has_gap_since(writers->analysis, writer->last_ns))
            writer->last_ns = metadata->process.end_ns;
        writer_lost_track(writers, writer);
        free(writer->runs.items);
        free(writer->open_interrupts.items);
    }
    free(writers->list.items);
    free(writers->parked.items);
    id_map_free(&writers->by_thread);
    id_map_free(&writers->parked_by_task);
    *writers = (struct writers){.analysis = writers->analysis};
}
