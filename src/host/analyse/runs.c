/* Follows the runs in a kymo recording. Rings are shared by threads, and executors are neither. */
#include "host/analyse/totals.h"
#include "host/analyse/tracker.h"
#include "host/analyse/writers.h"

#include <stdlib.h>

struct ring {
    /* Its position among the writers, or NO_INDEX. */
    uint32_t writer;
    uint64_t span_start_ns;
    /* The data of the event before, which RUN_TASK and RUN_LENGTH hand to their partners. */
    enum role previous_role;
    uint64_t previous_data;
};

struct executor_state {
    enum kymo_phase phase;
    uint64_t since;
    uint32_t node;
    uint64_t task_id;
    bool saw_begin;
    uint32_t writer;
    uint64_t last_end_ns;
};

struct run_tracker {
    struct analysis *analysis;
    struct findings *findings;
    const struct recording *recording;
    struct ring *rings;
    struct writers writers;
    LIST(struct executor_state) executors;
    struct remembered_runs remembered;
    uint64_t last_ns;
};

struct run_tracker *runs_open(struct analysis *analysis)
{
    struct run_tracker *tracker = allocate(1, sizeof *tracker);
    const struct notes *notes = &analysis->recording->notes;

    tracker->analysis = tracker->writers.analysis = analysis;
    tracker->findings = &analysis->findings;
    tracker->recording = analysis->recording;
    tracker->rings = allocate(tracker->recording->processor_count, sizeof *tracker->rings);
    remembered_runs_init(&tracker->remembered, notes);
    if (notes->node_names.count != 0)
        node_row(tracker->findings, notes, (uint32_t)notes->node_names.count - 1);
    if (notes->executor_names.count != 0)
        executor_row(tracker->findings, notes, (uint32_t)notes->executor_names.count - 1);
    return tracker;
}

static struct writer *writer_at(const struct run_tracker *tracker, uint32_t index)
{
    return index != NO_INDEX ? &tracker->writers.list.items[index] : NULL;
}

/* Bills a run whose end event was not seen. Where there are totals, they have it in full. */
static void cut_run(struct run_tracker *tracker, uint32_t index, uint64_t ns, bool is_open)
{
    const struct executor_state *state = &tracker->executors.items[index];
    struct executor *executor = &tracker->findings->executors.items[index];

    if (tracker->recording->notes.has_totals)
        return;
    if (bill_run(tracker->findings, state->node, executor, ns - state->since))
        add_stall(tracker->findings, (struct stall){state->node, index, state->since,
                                                    ns - state->since, state->task_id, is_open});
    if (is_open) {
        executor->current = state->node;
        executor->running_ns = ns - state->since;
    }
}

/* Ends the executor's present phase, other than by the end of a run. */
static void close_phase(struct run_tracker *tracker, uint32_t index, uint64_t ns, bool is_last)
{
    struct executor_state *state = &tracker->executors.items[index];
    struct executor *executor = &tracker->findings->executors.items[index];

    ns = ns > state->since ? ns : state->since;
    if (state->phase == KYMO_PHASE_IDLE)
        executor->idle_ns += ns - state->since;
    else if (state->phase == KYMO_PHASE_BETWEEN_RUNS)
        executor->overhead_ns += ns - state->since;
    else if (state->phase == KYMO_PHASE_RUNNING)
        cut_run(tracker, index, ns, is_last);
    state->phase = KYMO_PHASE_UNSTARTED;
}

static void lose_track(struct run_tracker *tracker, uint32_t writer_index)
{
    struct writer *writer = writer_at(tracker, writer_index);

    for (uint32_t i = 0; i < tracker->executors.count; i++) {
        if (tracker->executors.items[i].writer == writer_index)
            close_phase(tracker, i, writer->last_ns, false);
    }
    writer_lost_track(&tracker->writers, writer);
}

static void track_writer(struct run_tracker *tracker, struct ring *ring, const struct event *event)
{
    uint32_t index = find_writer(&tracker->writers, (uint32_t)event->data);
    const struct writer *writer = writer_at(tracker, index);

    /* One that has not left this ring can have lost events only here. */
    if (writer != NULL &&
        (event->role == ROLE_WRITER_ARRIVES ? has_gap_since(tracker->analysis, writer->last_ns)
                                            : ring->span_start_ns > writer->last_ns))
        lose_track(tracker, index);
    ring->writer = index;
}

static void end_run(struct run_tracker *tracker, const struct ring *ring, const struct event *event,
                    uint32_t index, uint32_t node)
{
    struct executor_state *state = &tracker->executors.items[index];
    bool saw_begin = state->phase == KYMO_PHASE_RUNNING && state->node == node && state->saw_begin;

    state->last_end_ns = event->ns;
    if (ring->previous_role != ROLE_RUN_LENGTH) {
        close_phase(tracker, index, event->ns, false);
        return;
    }

    uint64_t length = ticks_to_ns(tracker->recording, ring->previous_data);
    uint64_t start = saw_begin ? state->since : event->ns > length ? event->ns - length : 0;

    /* Within the clock's drift, the two lengths are the same. */
    if (event->ns - start > length + length / 1024 + 1000)
        tracker->findings->executors.items[index].interrupt_ns += event->ns - start - length;
    if (!bill_run(tracker->findings, node, &tracker->findings->executors.items[index], length))
        return;
    match_remembered_run(&tracker->remembered, index, ring->previous_data, event->ns);
    add_stall(tracker->findings,
              (struct stall){node, index, start, length,
                             state->phase == KYMO_PHASE_RUNNING ? state->task_id : 0, false});
}

static struct attribution track_hook(struct run_tracker *tracker, const struct ring *ring,
                                     const struct event *event)
{
    const struct notes *notes = &tracker->recording->notes;
    struct writer *writer = writer_at(tracker, ring->writer);
    bool is_idle = event->role == ROLE_IDLE;
    uint32_t index =
        (is_idle ? (uint32_t)event->data : kymo_run_executor(event->data)) % NOTED_EXECUTORS_MAX;
    uint32_t node = is_idle ? NO_INDEX : kymo_run_node(event->data);
    uint64_t task_id = ring->previous_role == ROLE_RUN_TASK ? ring->previous_data : 0;
    struct attribution attribution = {node, index, writer != NULL ? writer->thread : 0};

    executor_row(tracker->findings, notes, index);
    LIST_EXTEND(tracker->executors, tracker->findings->executors.count);
    if (!is_idle)
        node_row(tracker->findings, notes, node)->is_unused = false;

    struct executor_state *state = &tracker->executors.items[index];
    enum kymo_phase next = is_idle ? KYMO_PHASE_IDLE : KYMO_PHASE_RUNNING;

    if (event->role == ROLE_RUN_CONTINUES && (writer == NULL || writer->knows_runs))
        return attribution;
    if (event->role == ROLE_RUN_END) {
        end_run(tracker, ring, event, index, node);
        next = KYMO_PHASE_BETWEEN_RUNS;
    } else {
        /* A run that is still open lost its end, and so how long it went on is not known. */
        close_phase(tracker, index, state->phase == KYMO_PHASE_RUNNING ? state->since : event->ns,
                    false);
    }
    if (event->role == ROLE_RUN_BEGIN) {
        tracker->findings->tasks.items[node].runs++;
        tracker->findings->executors.items[index].runs++;
    }
    *state = (struct executor_state){
        next,         event->ns,         node, task_id, event->role == ROLE_RUN_BEGIN,
        ring->writer, state->last_end_ns};
    if (writer != NULL && next == KYMO_PHASE_RUNNING)
        writer_begins_run(&tracker->writers, writer, (struct writer_run){index, node, task_id, 0});
    else if (writer != NULL)
        writer_ends_run(&tracker->writers, writer, index);
    return attribution;
}

static struct attribution attribute(const struct writer *writer)
{
    if (writer == NULL)
        return (struct attribution){NO_INDEX, NO_INDEX, 0};
    if (writer->runs.count == 0)
        return (struct attribution){NO_INDEX, writer->executor, writer->thread};

    const struct writer_run *run = &writer->runs.items[writer->runs.count - 1];

    return (struct attribution){run->node, run->executor, writer->thread};
}

static struct attribution track_event(struct run_tracker *tracker, struct ring *ring,
                                      const struct event *event)
{
    switch (event->role) {
    case ROLE_SPAN_BEGIN:
    case ROLE_SPAN_END:
        track_span(tracker->analysis, event);
        ring->writer = NO_INDEX;
        ring->span_start_ns = event->ns;
        return attribute(NULL);
    case ROLE_UPTIME_LOW:
    case ROLE_UPTIME_HIGH:
        /* These come before the writer that they belong to. */
        return attribute(NULL);
    case ROLE_WRITER_ARRIVES:
    case ROLE_WRITER_RESUMES:
    case ROLE_WRITER_STAYS:
        track_writer(tracker, ring, event);
        break;
    default:
        break;
    }

    struct writer *writer = writer_at(tracker, ring->writer);

    if (writer != NULL)
        writer->last_ns = event->ns;
    switch (event->role) {
    case ROLE_RUN_BEGIN:
    case ROLE_RUN_END:
    case ROLE_RUN_CONTINUES:
    case ROLE_IDLE:
        return track_hook(tracker, ring, event);
    case ROLE_FUNCTION_ENTRY:
    case ROLE_FUNCTION_EXIT:
        if (writer != NULL)
            writer_calls(&tracker->writers, writer, event);
        break;
    case ROLE_THREAD_END:
        if (event->number == KYMO_EVENT_THREAD_DELETE)
            close_parked_calls(&tracker->writers, event->data);
        break;
    case ROLE_FATAL_SOURCE:
    case ROLE_FATAL_CODE:
        if (track_fatal(&tracker->findings->fatal, event, attribute(writer).task) && writer != NULL)
            list_calls(&tracker->analysis->profile, &writer->stack,
                       &tracker->findings->fatal.stack);
        break;
    default:
        break;
    }
    return attribute(writer);
}

void runs_feed(struct run_tracker *tracker, const struct event *events, size_t count,
               struct attribution *attributions)
{
    for (size_t i = 0; i < count; i++) {
        struct ring *ring = &tracker->rings[events[i].processor];
        struct attribution attribution = track_event(tracker, ring, &events[i]);

        ring->previous_role = events[i].role;
        ring->previous_data = events[i].data;
        tracker->last_ns = events[i].ns;
        if (attributions != NULL)
            attributions[i] = attribution;
    }
}

void runs_finish(struct run_tracker *tracker)
{
    size_t count = tracker->findings->executors.count;
    uint64_t *last_end_ns = allocate(count, sizeof *last_end_ns);

    LIST_EXTEND(tracker->executors, count);
    for (uint32_t i = 0; i < count; i++) {
        const struct executor_state *state = &tracker->executors.items[i];
        const struct writer *writer =
            state->phase != KYMO_PHASE_UNSTARTED ? writer_at(tracker, state->writer) : NULL;
        uint64_t seen_ns = writer != NULL ? writer->last_ns : state->since;
        bool is_cut = has_gap_since(tracker->analysis, seen_ns);

        close_phase(tracker, i, is_cut ? seen_ns : tracker->last_ns, !is_cut);
        last_end_ns[i] = state->last_end_ns;
    }
    writers_close(&tracker->writers);
    if (tracker->recording->notes.has_totals)
        apply_totals(tracker->findings, tracker->recording, &tracker->remembered, last_end_ns,
                     tracker->analysis->diagnostics);
    free(last_end_ns);
}

void runs_close(struct run_tracker *tracker)
{
    writers_close(&tracker->writers);
    free(tracker->remembered.list.items);
    free(tracker->executors.items);
    free(tracker->rings);
    free(tracker);
}
