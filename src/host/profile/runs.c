/*
 * Tracks the runs in a kymo recording. Threads share rings, and executors move between threads.
 *
 * - The time before a processor's first switch belongs to the thread that is switched out, unless
 *   THREAD_BEGIN starts a run first. The same holds after a loss.
 * - An interrupt exit with no entry, before that first switch, means that the events before it were
 *   in the interrupt. An entry with no exit ends at the next switch.
 * - RTEMS's fast idle, as on QEMU, skips ticks inside the clock's interrupt. Time that the counter
 *   missed between two anchors in an interrupt over the idle thread is thus idle time, unless a
 *   fatal error follows at once. Where other events lie between those anchors, the part before them
 *   stays the interrupt's.
 * - A reused id gets a row for each owner. A create starts a new owner only if the one before was
 *   seen to be created or to end, since processors' clocks can put a run before its create.
 * - A dump's header names the last owner of an id. An earlier owner whose create was lost shows as
 *   its id.
 * - The fatal source is the first that is not SMP, which other processors record as they shut down.
 */
#include "host/profile/scheduling.h"

#include <kymo/record.h>

#include <stdlib.h>

struct ring {
    /* The index of the thread that is writing to it, or NO_INDEX. */
    uint32_t writer;
    uint64_t span_start_ns;
    /* The previous event, since RUN_TASK and RUN_LENGTH carry data for the event after them. */
    enum role previous_role;
    uint64_t previous_data;
};

struct run_tracker {
    struct analysis *analysis;
    struct profile *profile;
    const struct recording *recording;
    struct ring *rings;
    struct writers writers;
    struct phases phases;
    struct wakes wakes;
    struct scheduling *scheduling;
    struct death death;
    uint64_t classes_off;
    uint64_t last_ns;
};

struct run_tracker *runs_open(struct analysis *analysis)
{
    struct run_tracker *tracker = allocate(1, sizeof *tracker);
    const struct metadata *metadata = &analysis->recording->metadata;

    tracker->analysis = tracker->writers.analysis = tracker->wakes.analysis = analysis;
    tracker->profile = &analysis->profile;
    tracker->recording = analysis->recording;
    tracker->rings = allocate(tracker->recording->processor_count, sizeof *tracker->rings);
    tracker->phases.recording = tracker->recording;
    tracker->phases.profile = tracker->profile;
    tracker->phases.timeline = analysis->timeline;
    longest_runs_init(&tracker->phases.longest, metadata);
    if (follows_each_run(&tracker->phases))
        queue_longest_runs(&tracker->phases.longest);
    delays_init(&tracker->phases.delays, tracker->profile, tracker->recording);
    if (metadata->node_names.count != 0)
        node_row(tracker->profile, metadata, (uint32_t)metadata->node_names.count - 1);
    if (metadata->executor_names.count != 0)
        executor_row(tracker->profile, metadata, (uint32_t)metadata->executor_names.count - 1);
    tracker->scheduling = scheduling_open(analysis, &tracker->phases);
    return tracker;
}

static struct writer *writer_at(const struct run_tracker *tracker, uint32_t index)
{
    return index != NO_INDEX ? &tracker->writers.list.items[index] : NULL;
}

/* Ends the writer's interrupts at `level` and deeper. `exit` is NULL if none was seen. */
static void end_interrupts(struct run_tracker *tracker, struct writer *writer, uint32_t level,
                           uint64_t ns, const struct event *exit)
{
    if (writer->open_interrupts.count <= level)
        return;
    count_interrupts(tracker->analysis, &writer->open_interrupts, level, ns, exit);
    if (follows_each_run(&tracker->phases))
        draw_interrupts(&tracker->phases, writer, level, ns, exit);
    writer->open_interrupts.count = level;
}

/* Marks a gap in the writer's executors, from when it was last seen. */
static void mark_writer_gap(struct run_tracker *tracker, uint32_t writer)
{
    for (uint32_t i = 0; i < tracker->phases.executors.count; i++) {
        const struct executor_state *state = &tracker->phases.executors.items[i];

        if (state->writer == writer)
            mark_gap(&tracker->phases, i,
                     writer != NO_INDEX ? writer_at(tracker, writer)->last_ns : state->since);
    }
}

static void track_writer(struct run_tracker *tracker, struct ring *ring, const struct event *event)
{
    uint32_t index = find_writer(&tracker->writers, (uint32_t)event->data);
    struct writer *writer = writer_at(tracker, index);

    /* A writer that has stayed in this ring can have lost events only here. */
    if (writer != NULL &&
        (event->role == ROLE_WRITER_ARRIVES ? has_gap_since(tracker->analysis, writer->last_ns)
                                            : ring->span_start_ns > writer->last_ns)) {
        end_interrupts(tracker, writer, 0, writer->last_ns, NULL);
        mark_writer_gap(tracker, index);
        writer_lost_track(&tracker->writers, writer);
    }
    ring->writer = index;
}

/* While a class of events is off, a run or a call can end without an event. */
static void track_classes(struct run_tracker *tracker, const struct event *event)
{
    /* The event before may be lost, so a class that is off now may just have been switched. */
    uint64_t unsure = event->data | tracker->classes_off;

    tracker->classes_off = event->data;
    track_tasks_class(tracker->analysis, (event->data & KYMO_CLASS_TASKS) != 0, event->ns);
    if (unsure & KYMO_CLASS_FUNCTIONS)
        close_all_calls(&tracker->writers);
    if ((unsure & KYMO_CLASS_TASKS) == 0)
        return;
    for (uint32_t i = 0; i < tracker->phases.executors.count; i++)
        mark_gap(&tracker->phases, i, event->ns);
    forget_all_runs(&tracker->writers);
    wakes_clear(&tracker->wakes);
    scheduling_take_gap(tracker->scheduling);
}

static struct attribution track_hook(struct run_tracker *tracker, const struct ring *ring,
                                     const struct event *event)
{
    struct writer *writer = writer_at(tracker, ring->writer);
    bool is_idle = event->role == ROLE_IDLE;
    const struct hook hook = {
        .role = event->role,
        .ns = event->ns,
        .executor = (is_idle ? (uint32_t)event->data : kymo_run_executor(event->data)) %
                    KYMO_EXECUTOR_LIMIT,
        .node = is_idle ? NO_INDEX : kymo_run_node(event->data),
        .writer = ring->writer,
        .task_id = ring->previous_role == ROLE_RUN_TASK ? ring->previous_data : 0,
        .has_length = ring->previous_role == ROLE_RUN_LENGTH,
        .run_ticks = ring->previous_data,
        .reason = kymo_run_reason(event->data),
        .is_void = event->number == KYMO_OWN_RUN_VOID,
    };
    struct attribution attribution = {hook.node, hook.executor,
                                      writer != NULL ? writer->thread : 0};
    struct writer *earlier = writer_at(tracker, phase_of(&tracker->phases, hook.executor)->writer);

    if (!is_idle)
        node_row(tracker->profile, &tracker->recording->metadata, hook.node)->is_unused = false;
    if (event->role == ROLE_RUN_CONTINUES && (writer == NULL || writer->knows_runs))
        return attribution;
    if (writer != NULL && event->role != ROLE_RUN_ADOPTED) {
        if (hook.executor == writer->base)
            end_interrupts(tracker, writer, 0, event->ns, NULL);
        end_preempting_run(&tracker->phases, writer, hook.executor, event->ns);
    }
    scheduling_take_hook(tracker->scheduling, &hook);
    take_hook(&tracker->phases, &hook);
    if (event->role == ROLE_RUN_BEGIN)
        tracker->phases.executors.items[hook.executor].wake =
            wakes_take_begin(&tracker->wakes, hook.node, hook.task_id, event);
    if (event->role == ROLE_RUN_ADOPTED) {
        if (writer != NULL && writer->runs.count != 0)
            writer->runs.items[writer->runs.count - 1].node = hook.node;
        return attribution;
    }
    /* An executor can be handed to another thread, even in the middle of a run. */
    if (earlier != NULL && earlier != writer) {
        writer_ends_run(&tracker->writers, earlier, hook.executor);
        earlier->executor = NO_INDEX;
    }
    if (writer != NULL && (event->role == ROLE_RUN_BEGIN || event->role == ROLE_RUN_CONTINUES))
        writer_begins_run(&tracker->writers, writer,
                          (struct writer_run){hook.executor, hook.node, .task_id = hook.task_id});
    else if (writer != NULL)
        writer_ends_run(&tracker->writers, writer, hook.executor);
    return attribution;
}

static void track_interrupt(struct run_tracker *tracker, uint32_t index, const struct event *event)
{
    struct writer *writer = writer_at(tracker, index);

    if (event->role == ROLE_INTERRUPT_ENTRY)
        timeline_enter_interrupt(&writer->open_interrupts, writer->interrupts, event);
    if (event->role == ROLE_INTERRUPT_EXIT && writer->interrupts != 0)
        end_interrupts(tracker, writer, writer->interrupts - 1, event->ns, event);
    if (event->role == ROLE_INTERRUPT_ENTRY && writer->interrupts++ == 0)
        writer->interrupted_ns = event->ns;
    if (event->role == ROLE_INTERRUPT_EXIT && writer->interrupts != 0 &&
        --writer->interrupts == 0 && writer->base != NO_INDEX &&
        phase_of(&tracker->phases, writer->base)->writer == index)
        take_interrupt(&tracker->phases, writer->base, writer->interrupted_ns, event->ns);
}

static void track_wake(struct run_tracker *tracker, const struct ring *ring,
                       const struct writer *writer, const struct event *event)
{
    node_row(tracker->profile, &tracker->recording->metadata, kymo_run_node(event->data));
    if (ring->previous_role != ROLE_RUN_TASK)
        return;
    wakes_take_wake(&tracker->wakes, kymo_run_node(event->data), ring->previous_data, event,
                    attribute(writer));
    /* While a ring has a gap, the task may run there unseen. */
    if (tracker->analysis->processors_in_gap == 0)
        scheduling_take_wake(
            tracker->scheduling, kymo_run_node(event->data), ring->previous_data, event->ns,
            writer != NULL && !is_in_handler(writer) ? attribute(writer).task : NO_INDEX);
}

static struct attribution track_event(struct run_tracker *tracker, struct ring *ring,
                                      const struct event *event)
{
    switch (event->role) {
    case ROLE_SPAN_BEGIN:
    case ROLE_SPAN_END:
        track_span(tracker->analysis, event);
        if (event->borders_gap)
            scheduling_take_gap(tracker->scheduling);
        ring->writer = NO_INDEX;
        ring->span_start_ns = event->ns;
        return attribute(NULL);
    case ROLE_UPTIME_LOW:
    case ROLE_UPTIME_HIGH:
        /* An anchor comes before the event that names its writer. */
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

    if (writer != NULL && writer->occupied_ns != event->ns && event->role != ROLE_PLAIN)
        occupy_until(tracker->scheduling, writer, ring->writer, event->ns);
    if (writer != NULL)
        writer->last_ns = event->ns;
    switch (event->role) {
    case ROLE_RUN_BEGIN:
    case ROLE_RUN_END:
    case ROLE_RUN_CONTINUES:
    case ROLE_RUN_ADOPTED:
    case ROLE_IDLE:
        return track_hook(tracker, ring, event);
    case ROLE_WAKE:
        track_wake(tracker, ring, writer, event);
        break;
    case ROLE_PRIORITY:
    case ROLE_BLOCK:
    case ROLE_ACQUIRE:
    case ROLE_RELEASE:
        if (ring->previous_role == ROLE_RUN_TASK)
            scheduling_take_kernel_event(tracker->scheduling, (uint32_t)ring->previous_data, event);
        break;
    case ROLE_INTERRUPT_ENTRY:
    case ROLE_INTERRUPT_EXIT:
        if (writer != NULL)
            track_interrupt(tracker, ring->writer, event);
        break;
    case ROLE_FUNCTION_ENTRY:
    case ROLE_FUNCTION_EXIT:
        if (writer != NULL)
            writer_calls(&tracker->writers, writer, event);
        break;
    case ROLE_CLASSES_OFF:
        track_classes(tracker, event);
        break;
    case ROLE_THREAD_END:
        if (event->number == KYMO_EVENT_THREAD_DELETE) {
            close_parked_calls(&tracker->writers, event->data);
            wakes_take_task_end(&tracker->wakes, event->data);
            scheduling_take_task_end(tracker->scheduling, event->data, event->ns);
        }
        break;
    case ROLE_FATAL_SOURCE:
    case ROLE_FATAL_CODE:
        if (track_fatal(&tracker->profile->fatal, event, attribute(writer).task) && writer != NULL)
            death_locate(tracker->analysis, writer);
        break;
    default:
        break;
    }
    return attribute(writer);
}

void runs_feed(struct run_tracker *tracker, const struct event *events, size_t count,
               struct attribution *attributions)
{
    bool may_die = may_have_died(tracker->recording);

    for (size_t i = 0; i < count; i++) {
        struct ring *ring = &tracker->rings[events[i].processor];
        struct attribution attribution = track_event(tracker, ring, &events[i]);

        if (may_die)
            death_take(&tracker->death, tracker->analysis, &events[i], attribution);
        ring->previous_role = events[i].role;
        ring->previous_data = events[i].data;
        tracker->last_ns = events[i].ns;
        if (attributions != NULL)
            attributions[i] = attribution;
    }
}

static void mark_trailing_gaps(const struct run_tracker *tracker, struct phases *phases)
{
    for (uint32_t i = 0; i < phases->executors.count; i++) {
        const struct executor_state *state = &phases->executors.items[i];
        uint64_t seen_ns =
            state->writer != NO_INDEX ? writer_at(tracker, state->writer)->last_ns : state->since;

        if (has_gap_since(tracker->analysis, seen_ns) || (tracker->classes_off & KYMO_CLASS_TASKS))
            mark_gap(phases, i, seen_ns);
    }
}

void runs_peek(const struct run_tracker *tracker, const struct progress *progress,
               struct profile *profile, struct diagnostics *diagnostics)
{
    struct phases trial = {.recording = tracker->recording, .profile = profile};

    for (size_t i = 0; i < tracker->phases.executors.count; i++)
        *LIST_ADD(trial.executors) = tracker->phases.executors.items[i];
    mark_trailing_gaps(tracker, &trial);
    phases_finish_early(&trial, progress, diagnostics);
    phases_free(&trial);
}

void runs_finish(struct run_tracker *tracker)
{
    const struct fatal *fatal = &tracker->profile->fatal;
    /* Nothing waits any more once the target has failed, however long its dump takes. */
    uint64_t end_ns = fatal->happened && tracker->profile->target.is_firmware
                          ? fatal->ns
                          : later_of(tracker->last_ns, tracker->recording->metadata.process.end_ns);

    for (uint32_t i = 0; i < tracker->writers.list.count; i++) {
        struct writer *writer = &tracker->writers.list.items[i];

        if (!has_gap_since(tracker->analysis, writer->last_ns))
            occupy_until(tracker->scheduling, writer, i, later_of(end_ns, tracker->last_ns));
        end_interrupts(tracker, writer, 0, writer->last_ns, NULL);
    }
    scheduling_finish(tracker->scheduling, end_ns);
    mark_trailing_gaps(tracker, &tracker->phases);
    death_find_handlers(tracker->analysis, &tracker->writers);
    writers_close(&tracker->writers);
    phases_finish(&tracker->phases, tracker->last_ns, tracker->analysis->diagnostics);
    death_finish(&tracker->death, tracker->analysis);
}

void runs_close(struct run_tracker *tracker)
{
    writers_close(&tracker->writers);
    phases_free(&tracker->phases);
    wakes_clear(&tracker->wakes);
    scheduling_close(tracker->scheduling);
    free(tracker->rings);
    free(tracker);
}
