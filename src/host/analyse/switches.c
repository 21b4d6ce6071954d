/* Follows RTEMS threads through switches and interrupts. Each processor is an executor. */
#include "host/analyse/owners.h"
#include "host/analyse/tracker.h"

#include <inttypes.h>
#include <stdlib.h>

struct processor {
    struct executor *executor;
    uint32_t task;
    uint32_t interrupts;
    /* Time before this is already in one of the sums. */
    uint64_t since;
    uint64_t run_start;
    /* Outside interrupts: the open run's time, or with no task, the time since the last one. */
    uint64_t open_ns;
    /* The same, for a cut. Otherwise its time in range is not kept up. */
    struct cut_time open_part;
    bool saw_begin;
    bool span_had_task;
    interrupt_stack open_interrupts;
    struct call_stack interrupt_stack;
    struct call_stack untasked_stack;
};

struct switch_tracker {
    struct analysis *analysis;
    struct findings *findings;
    /* May be NULL. */
    struct timeline *timeline;
    struct owners owners;
    struct processor *processors;
    uint64_t mismatches;
};

struct switch_tracker *switches_open(struct analysis *analysis)
{
    struct switch_tracker *tracker = allocate(1, sizeof *tracker);
    uint32_t count = analysis->recording->processor_count;

    tracker->analysis = analysis;
    tracker->findings = &analysis->findings;
    tracker->timeline = analysis->timeline;
    tracker->processors = allocate(count, sizeof *tracker->processors);
    owners_init(&tracker->owners, analysis->recording, tracker->findings);
    LIST_EXTEND(tracker->findings->executors, count);
    for (uint32_t i = 0; i < count; i++) {
        tracker->processors[i].executor = &tracker->findings->executors.items[i];
        tracker->processors[i].task = NO_INDEX;
        *tracker->processors[i].executor =
            (struct executor){.name = format_text("cpu%" PRIu32, i), .current = NO_INDEX};
    }
    return tracker;
}

static void advance(const struct switch_tracker *tracker, struct processor *processor,
                    const struct event *event)
{
    struct time_range range = tracker->findings->range;

    if (processor->interrupts > 0) {
        processor->executor->interrupt_ns += overlap_with(range, processor->since, event->ns);
    } else {
        processor->open_ns += event->ns - processor->since;
        add_cut_time(&processor->open_part, range, processor->since, event->ns);
    }
    processor->since = event->ns;
}

static uint64_t open_in_range(const struct switch_tracker *tracker,
                              const struct processor *processor)
{
    return tracker->findings->is_cut ? processor->open_part.in_range_ns : processor->open_ns;
}

/* Gives the part that is in range. */
static uint64_t take_open_time(const struct switch_tracker *tracker, struct processor *processor)
{
    uint64_t ns = open_in_range(tracker, processor);

    processor->open_ns = 0;
    processor->open_part = (struct cut_time){0};
    return ns;
}

/* Leaves all but `level` of them. */
static void leave_interrupts(struct switch_tracker *tracker, struct processor *processor,
                             uint32_t level, const struct event *event)
{
    processor->interrupts = level;
    if (tracker->timeline != NULL)
        timeline_leave_interrupts(tracker->timeline, &processor->open_interrupts, level,
                                  (struct interrupt_place){{NO_INDEX, event->processor, 0},
                                                           processor->task != NO_INDEX,
                                                           processor->run_start,
                                                           0},
                                  event->ns, event->role == ROLE_INTERRUPT_EXIT ? event : NULL);
    if (level == 0 && processor->interrupt_stack.calls.count != 0)
        close_calls(&tracker->analysis->profile, &processor->interrupt_stack,
                    processor->executor->interrupt_ns, event->ns);
}

static void end_run(struct switch_tracker *tracker, struct processor *processor,
                    const struct event *event, bool is_open)
{
    struct findings *findings = tracker->findings;

    advance(tracker, processor, event);
    /* No thread switch happens inside an interrupt, so any entry still open lacks its exit. */
    if (processor->interrupts > 0)
        leave_interrupts(tracker, processor, 0, event);
    if (processor->task == NO_INDEX) {
        if (processor->untasked_stack.calls.count != 0)
            close_calls(&tracker->analysis->profile, &processor->untasked_stack,
                        open_in_range(tracker, processor), event->ns);
        return;
    }

    const struct task *task = &findings->tasks.items[processor->task];
    const struct seen_run run = {
        .whole = {processor->task, event->processor, processor->run_start, event->ns,
                  processor->open_ns, task->id, is_open},
        .own = processor->open_part,
        .has_begin = processor->saw_begin,
        .has_end = event->role != ROLE_SPAN_END,
        .holds_interrupts = true,
    };

    if (!findings->is_cut)
        bill_run(findings, processor->task, processor->executor, processor->open_ns, event->ns);
    if (processor->open_ns > findings->stall_ns && !task->is_idle)
        add_stall(findings, run.whole);
    take_seen_run(findings, tracker->timeline, &run);
    take_open_time(tracker, processor);
    tracker->owners.list.items[processor->task].left_ns = event->ns;
    processor->task = NO_INDEX;
}

static void begin_run(struct switch_tracker *tracker, struct processor *processor,
                      const struct event *event)
{
    uint32_t task = owner_of(&tracker->owners, event->data);
    struct owner *owner = &tracker->owners.list.items[task];
    struct executor *executor = processor->executor;
    bool saw_begin = event->role != ROLE_ALREADY_RUNNING;
    /* A cut counts a run as it ends. */
    bool is_counted = saw_begin && !tracker->findings->is_cut;

    end_run(tracker, processor, event, false);
    executor->overhead_ns += take_open_time(tracker, processor);
    executor->runs += is_counted & !tracker->findings->tasks.items[task].is_idle;
    tracker->findings->tasks.items[task].runs += is_counted;
    processor->task = task;
    processor->run_start = event->ns;
    processor->saw_begin = saw_begin;
    processor->span_had_task = true;
    /* It may have run where events were lost, and left those calls. */
    if (owner->stack.calls.count != 0 && has_gap_since(tracker->analysis, owner->left_ns))
        close_calls(&tracker->analysis->profile, &owner->stack,
                    tracker->findings->tasks.items[task].run_ns, owner->left_ns);
}

static void end_span(struct switch_tracker *tracker, struct processor *processor,
                     const struct event *event)
{
    struct executor *executor = processor->executor;

    advance(tracker, processor, event);
    if (!event->borders_gap && !tracker->findings->is_cut && processor->task != NO_INDEX &&
        !tracker->findings->tasks.items[processor->task].is_idle) {
        executor->current = processor->task;
        executor->running_ns = processor->open_ns;
    }
    end_run(tracker, processor, event, !event->borders_gap);
    *(processor->span_had_task ? &executor->overhead_ns : &executor->unknown_ns) +=
        take_open_time(tracker, processor);
    processor->span_had_task = false;
}

static void track_call(struct switch_tracker *tracker, struct processor *processor,
                       const struct event *event)
{
    struct call_stack *stack = &processor->interrupt_stack;
    struct attribution owner = {NO_INDEX, event->processor, 0};

    advance(tracker, processor, event);

    uint64_t clock = processor->executor->interrupt_ns;

    if (processor->interrupts == 0 && processor->task != NO_INDEX) {
        stack = &tracker->owners.list.items[processor->task].stack;
        clock = tracker->findings->tasks.items[processor->task].run_ns +
                open_in_range(tracker, processor);
        owner.task = processor->task;
    } else if (processor->interrupts == 0) {
        stack = &processor->untasked_stack;
        clock = open_in_range(tracker, processor);
    }
    if (event->role == ROLE_FUNCTION_ENTRY)
        enter_function(&tracker->analysis->profile, stack, event, clock, owner, 0);
    else
        exit_function(&tracker->analysis->profile, stack, event, clock);
}

static void track_death(struct switch_tracker *tracker, const struct processor *processor,
                        const struct event *event)
{
    const struct call_profile *profile = &tracker->analysis->profile;
    struct fatal *fatal = &tracker->findings->fatal;

    if (!track_fatal(fatal, event, processor->task))
        return;
    fatal->in_interrupt = processor->interrupts > 0;
    list_calls(profile, &processor->interrupt_stack, &fatal->stack);
    list_calls(profile,
               processor->task != NO_INDEX ? &tracker->owners.list.items[processor->task].stack
                                           : &processor->untasked_stack,
               &fatal->stack);
}

static void track_rare_event(struct switch_tracker *tracker, struct processor *processor,
                             const struct event *event)
{
    switch (event->role) {
    case ROLE_THREAD_BEGIN:
    case ROLE_ALREADY_RUNNING:
        if (processor->task == NO_INDEX)
            begin_run(tracker, processor, event);
        break;
    case ROLE_FUNCTION_ENTRY:
    case ROLE_FUNCTION_EXIT:
        track_call(tracker, processor, event);
        break;
    case ROLE_FATAL_SOURCE:
    case ROLE_FATAL_CODE:
        track_death(tracker, processor, event);
        break;
    case ROLE_SPAN_BEGIN:
        track_span(tracker->analysis, event);
        processor->since = event->ns;
        break;
    case ROLE_SPAN_END:
        end_span(tracker, processor, event);
        track_span(tracker->analysis, event);
        break;
    default:
        owners_track(&tracker->owners, event);
        break;
    }
}

/* Returns the task that the event belongs to. */
__attribute__((noinline)) static uint32_t
track_event(struct switch_tracker *tracker, struct processor *processor, const struct event *event)
{
    uint32_t task = processor->task;

    switch (event->role) {
    case ROLE_SWITCH_OUT:
        /* In a live stream, the decoder could not look this far ahead when the span began. */
        if (!processor->span_had_task) {
            task = processor->task = owner_of(&tracker->owners, event->data);
            processor->run_start = processor->since - processor->open_ns;
            processor->saw_begin = false;
            processor->span_had_task = true;
        }
        end_run(tracker, processor, event, false);
        if (task != NO_INDEX && (tracker->findings->tasks.items[task].id == event->data ||
                                 task == tracker->owners.other))
            return task;
        tracker->mismatches++;
        return owner_of(&tracker->owners, event->data);
    case ROLE_SWITCH_IN:
        begin_run(tracker, processor, event);
        break;
    case ROLE_INTERRUPT_ENTRY:
        advance(tracker, processor, event);
        if (tracker->timeline != NULL)
            timeline_enter_interrupt(&processor->open_interrupts, processor->interrupts, event);
        processor->interrupts++;
        break;
    case ROLE_INTERRUPT_EXIT:
        advance(tracker, processor, event);
        leave_interrupts(tracker, processor, (uint32_t)earlier_by(processor->interrupts, 1), event);
        break;
    default:
        track_rare_event(tracker, processor, event);
        break;
    }
    return processor->task;
}

/*
 * Most events are a whole interrupt or a whole switch with nothing unusual about it. This takes
 * such a pair as track_event would, in a third of the time. False if it is not one.
 */
static inline bool track_usual_pair(struct switch_tracker *tracker, const struct event *pair)
{
    struct processor *processor = &tracker->processors[pair[0].processor];
    uint64_t open_ns = processor->open_ns + (pair[0].ns - processor->since);

    if (pair[1].processor != pair[0].processor || processor->interrupts != 0)
        return false;
    if (pair[0].role == ROLE_INTERRUPT_ENTRY && pair[1].role == ROLE_INTERRUPT_EXIT) {
        processor->executor->interrupt_ns += pair[1].ns - pair[0].ns;
        processor->since = pair[1].ns;
        processor->open_ns = open_ns;
        return true;
    }
    if (pair[0].role != ROLE_SWITCH_OUT || pair[1].role != ROLE_SWITCH_IN ||
        pair[1].ns != pair[0].ns)
        return false;

    struct task *tasks = tracker->findings->tasks.items;
    struct owner *owners = tracker->owners.list.items;
    uint32_t from = processor->task;
    uint32_t to = id_map_get(&tracker->owners.task_by_id, pair[1].data);

    if (from == NO_INDEX || to == NO_INDEX || tasks[from].id != pair[0].data ||
        open_ns > tracker->findings->stall_ns || owners[to].was_deleted ||
        owners[to].stack.calls.count != 0)
        return false;
    bill_run(tracker->findings, from, processor->executor, open_ns, pair[0].ns);
    owners[from].left_ns = pair[0].ns;
    tasks[to].runs++;
    processor->executor->runs += !tasks[to].is_idle;
    processor->task = to;
    processor->since = processor->run_start = pair[0].ns;
    processor->open_ns = 0;
    return true;
}

void switches_feed(struct switch_tracker *tracker, const struct event *events, size_t count,
                   struct attribution *attributions)
{
    bool wants_only_sums =
        attributions == NULL && tracker->timeline == NULL && !tracker->findings->is_cut;

    for (size_t i = 0; i < count; i++) {
        while (wants_only_sums && i + 2 < count && track_usual_pair(tracker, &events[i]))
            i += 2;

        uint32_t task = track_event(tracker, &tracker->processors[events[i].processor], &events[i]);

        if (attributions != NULL)
            attributions[i] = (struct attribution){task, events[i].processor, 0};
    }
}

static void warn_of_doubts(const struct switch_tracker *tracker, struct diagnostics *diagnostics)
{
    if (tracker->mismatches != 0)
        warn_user(diagnostics,
                  "%" PRIu64 " time%s a thread was switched out that had not been switched in, so "
                  "events are missing and some runs may be billed to the wrong thread",
                  tracker->mismatches, plural(tracker->mismatches));
    if (tracker->owners.other != NO_INDEX)
        warn_user(diagnostics, "the threads after the first %u are summed up as \"(other)\"",
                  THREADS_MAX);
}

void switches_peek(const struct switch_tracker *tracker, const struct progress *progress,
                   struct findings *findings, struct diagnostics *diagnostics)
{
    struct switch_tracker trial = {.analysis = tracker->analysis, .findings = findings};

    LIST_EXTEND(trial.owners.list, tracker->owners.list.count);
    for (uint32_t i = 0; i < findings->executors.count; i++) {
        const struct span_extent *extent = &tracker->analysis->processors[i];
        struct processor processor = tracker->processors[i];
        struct event end = {.ns = progress->processor_ns[i], .processor = (uint16_t)i};

        if (!extent->has_begun || extent->is_blind)
            continue;
        end.ns = end.ns > processor.since ? end.ns : processor.since;
        processor.executor = &findings->executors.items[i];
        processor.interrupt_stack = processor.untasked_stack = (struct call_stack){0};
        end_span(&trial, &processor, &end);
    }
    free(trial.owners.list.items);
    warn_of_doubts(tracker, diagnostics);
}

void switches_finish(struct switch_tracker *tracker)
{
    for (size_t i = 0; i < tracker->owners.list.count; i++)
        close_calls(&tracker->analysis->profile, &tracker->owners.list.items[i].stack,
                    tracker->findings->tasks.items[i].run_ns,
                    tracker->owners.list.items[i].left_ns);
    warn_of_doubts(tracker, tracker->analysis->diagnostics);
}

void switches_close(struct switch_tracker *tracker)
{
    for (uint32_t i = 0; i < tracker->analysis->recording->processor_count; i++) {
        free(tracker->processors[i].interrupt_stack.calls.items);
        free(tracker->processors[i].open_interrupts.items);
        free(tracker->processors[i].untasked_stack.calls.items);
    }
    owners_free(&tracker->owners);
    free(tracker->processors);
    free(tracker);
}
