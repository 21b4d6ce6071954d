/* Follows RTEMS threads through switches and interrupts. Each processor is an executor. */
#include "host/profile/rtems_threads.h"

#include <inttypes.h>
#include <stdlib.h>

struct switch_tracker *switches_open(struct analysis *analysis)
{
    struct switch_tracker *tracker = allocate(1, sizeof *tracker);
    uint32_t count = analysis->recording->processor_count;

    tracker->analysis = analysis;
    tracker->profile = &analysis->profile;
    tracker->timeline = analysis->timeline;
    tracker->processors = allocate(count, sizeof *tracker->processors);
    owners_init(&tracker->owners, analysis->recording, tracker->profile);
    LIST_EXTEND(tracker->profile->executors, count);
    for (uint32_t i = 0; i < count; i++) {
        tracker->processors[i].executor = &tracker->profile->executors.items[i];
        tracker->processors[i].task = NO_INDEX;
        *tracker->processors[i].executor =
            (struct executor){.name = format_text("cpu%" PRIu32, i), .current = NO_INDEX};
    }
    return tracker;
}

static void track_call(struct switch_tracker *tracker, struct processor *processor,
                       const struct event *event)
{
    struct call_stack *stack = &processor->interrupt_stack;
    struct attribution owner = {NO_INDEX, event->processor, 0};

    advance_processor(tracker, processor, event);

    uint64_t clock = processor->executor->interrupt_ns;

    if (processor->interrupts == 0 && processor->task != NO_INDEX) {
        stack = &tracker->owners.list.items[processor->task].stack;
        clock = tracker->profile->tasks.items[processor->task].run_ns +
                open_in_range(tracker, processor);
        owner.task = processor->task;
    } else if (processor->interrupts == 0) {
        stack = &processor->untasked_stack;
        clock = open_in_range(tracker, processor);
    }
    if (event->role == ROLE_FUNCTION_ENTRY)
        enter_function(&tracker->analysis->calls, stack, event, clock, owner, 0);
    else
        exit_function(&tracker->analysis->calls, stack, event, clock);
}

static void track_death(struct switch_tracker *tracker, const struct processor *processor,
                        const struct event *event)
{
    const struct call_tracker *calls = &tracker->analysis->calls;
    struct fatal *fatal = &tracker->profile->fatal;

    if (!track_fatal(fatal, event, processor->task))
        return;
    fatal->in_interrupt = processor->interrupts > 0;
    list_calls(calls, &processor->interrupt_stack, &fatal->open_calls);
    list_calls(calls,
               processor->task != NO_INDEX ? &tracker->owners.list.items[processor->task].stack
                                           : &processor->untasked_stack,
               &fatal->open_calls);
}

static void track_rare_event(struct switch_tracker *tracker, struct processor *processor,
                             const struct event *event)
{
    switch (event->role) {
    case ROLE_THREAD_BEGIN:
    case ROLE_ALREADY_RUNNING:
        if (processor->task == NO_INDEX)
            begin_thread_run(tracker, processor, event);
        break;
    case ROLE_FUNCTION_ENTRY:
    case ROLE_FUNCTION_EXIT:
        track_call(tracker, processor, event);
        break;
    case ROLE_FATAL_SOURCE:
    case ROLE_FATAL_CODE:
        /* The last anchor was the fatal error's, not a tick's, so the handler hung in that time. */
        processor->skip_end = 0;
        track_death(tracker, processor, event);
        break;
    case ROLE_COUNTER_MISSED:
        note_missed_time(tracker, processor, event);
        break;
    case ROLE_SPAN_BEGIN:
        track_span(tracker->analysis, event);
        processor->since = event->ns;
        break;
    case ROLE_SPAN_END:
        end_processor_span(tracker, processor, event);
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
        end_thread_run(tracker, processor, event, false);
        if (task != NO_INDEX && (tracker->profile->tasks.items[task].id == event->data ||
                                 task == tracker->owners.other))
            return task;
        tracker->mismatches++;
        return owner_of(&tracker->owners, event->data);
    case ROLE_SWITCH_IN:
        begin_thread_run(tracker, processor, event);
        break;
    case ROLE_INTERRUPT_ENTRY:
        enter_interrupt(tracker, processor, event);
        break;
    case ROLE_INTERRUPT_EXIT:
        exit_interrupt(tracker, processor, event);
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
        count_interrupt(tracker->analysis, pair[0].data, pair[1].ns - pair[0].ns);
        processor->since = pair[1].ns;
        processor->open_ns = open_ns;
        return true;
    }
    if (pair[0].role != ROLE_SWITCH_OUT || pair[1].role != ROLE_SWITCH_IN ||
        pair[1].ns != pair[0].ns)
        return false;

    struct task *tasks = tracker->profile->tasks.items;
    struct owner *owners = tracker->owners.list.items;
    uint32_t from = processor->task;
    uint32_t to = id_map_get(&tracker->owners.task_by_id, pair[1].data);

    if (from == NO_INDEX || to == NO_INDEX || tasks[from].id != pair[0].data ||
        open_ns > tracker->profile->stall_ns || owners[to].was_deleted ||
        owners[to].stack.calls.count != 0)
        return false;
    bill_run(tracker->profile, from, processor->executor, open_ns, pair[0].ns);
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
        attributions == NULL && tracker->timeline == NULL && !tracker->profile->is_filtered;

    for (size_t i = 0; i < count; i++) {
        while (wants_only_sums && i + 2 < count && track_usual_pair(tracker, &events[i]))
            i += 2;

        uint32_t task = track_event(tracker, &tracker->processors[events[i].processor], &events[i]);

        if (attributions != NULL)
            attributions[i] = (struct attribution){task, events[i].processor, 0};
    }
}

static void warn_of_problems(const struct switch_tracker *tracker, struct diagnostics *diagnostics)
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
                   struct profile *profile, struct diagnostics *diagnostics)
{
    struct switch_tracker trial = {.analysis = tracker->analysis, .profile = profile};

    LIST_EXTEND(trial.owners.list, tracker->owners.list.count);
    for (uint32_t i = 0; i < profile->executors.count; i++) {
        const struct span_extent *extent = &tracker->analysis->processors[i];
        struct processor processor = tracker->processors[i];
        struct event end = {.ns = progress->processor_ns[i], .processor = (uint16_t)i};

        if (!extent->has_begun || extent->is_in_gap)
            continue;
        end.ns = end.ns > processor.since ? end.ns : processor.since;
        processor.executor = &profile->executors.items[i];
        processor.interrupt_stack = processor.untasked_stack = (struct call_stack){0};
        processor.open_interrupts = (interrupt_stack){0};
        end_processor_span(&trial, &processor, &end);
    }
    free(trial.owners.list.items);
    warn_of_problems(tracker, diagnostics);
}

void switches_finish(struct switch_tracker *tracker)
{
    for (size_t i = 0; i < tracker->owners.list.count; i++)
        close_calls(&tracker->analysis->calls, &tracker->owners.list.items[i].stack,
                    tracker->profile->tasks.items[i].run_ns, tracker->owners.list.items[i].left_ns);
    warn_of_problems(tracker, tracker->analysis->diagnostics);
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
