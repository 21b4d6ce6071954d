/* Follows RTEMS threads through switches and interrupts. Each processor is an executor. */
#include "host/analyse/owners.h"
#include "host/analyse/tracker.h"

#include <inttypes.h>
#include <stdlib.h>

struct processor {
    uint32_t task;
    uint32_t interrupts;
    /* Time before this is already in one of the sums. */
    uint64_t since;
    uint64_t run_start;
    /* Outside interrupts: the open run's time, or with no task, the time since the last one. */
    uint64_t open_ns;
    bool span_had_task;
    struct call_stack interrupt_stack;
    struct call_stack untasked_stack;
    /* The task whose name is arriving, or NO_INDEX. */
    uint32_t naming;
    bool is_rename;
    struct item_string name;
};

struct switch_tracker {
    struct analysis *analysis;
    struct findings *findings;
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
    tracker->processors = allocate(count, sizeof *tracker->processors);
    owners_init(&tracker->owners, analysis->recording, tracker->findings);
    for (uint32_t i = 0; i < count; i++) {
        tracker->processors[i].task = tracker->processors[i].naming = NO_INDEX;
        *LIST_ADD(tracker->findings->executors) =
            (struct executor){.name = format_text("cpu%" PRIu32, i), .current = NO_INDEX};
    }
    return tracker;
}

static struct executor *executor_of(const struct switch_tracker *tracker, const struct event *event)
{
    return &tracker->findings->executors.items[event->processor];
}

static inline void advance(struct switch_tracker *tracker, struct processor *processor,
                           const struct event *event)
{
    uint64_t passed = event->ns - processor->since;

    processor->since = event->ns;
    if (processor->interrupts > 0)
        executor_of(tracker, event)->interrupt_ns += passed;
    else
        processor->open_ns += passed;
}

static void leave_interrupts(struct switch_tracker *tracker, struct processor *processor,
                             const struct event *event)
{
    processor->interrupts = 0;
    if (processor->interrupt_stack.calls.count != 0)
        close_calls(&tracker->analysis->profile, &processor->interrupt_stack,
                    executor_of(tracker, event)->interrupt_ns);
}

static inline void end_run(struct switch_tracker *tracker, struct processor *processor,
                           const struct event *event, bool is_open)
{
    advance(tracker, processor, event);
    /* No thread switch happens inside an interrupt, so any entry still open lacks its exit. */
    if (processor->interrupts > 0)
        leave_interrupts(tracker, processor, event);
    if (processor->task == NO_INDEX) {
        if (processor->untasked_stack.calls.count != 0)
            close_calls(&tracker->analysis->profile, &processor->untasked_stack,
                        processor->open_ns);
        return;
    }
    bill_run(tracker->findings,
             (struct stall){processor->task, event->processor, processor->run_start,
                            processor->open_ns, tracker->findings->tasks.items[processor->task].id,
                            is_open});
    tracker->owners.list.items[processor->task].left_ns = event->ns;
    processor->task = NO_INDEX;
    processor->open_ns = 0;
}

static inline void begin_run(struct switch_tracker *tracker, struct processor *processor,
                             const struct event *event)
{
    uint32_t task = owner_of(&tracker->owners, event->data);
    struct owner *owner = &tracker->owners.list.items[task];
    struct executor *executor = executor_of(tracker, event);
    bool is_seen_to_begin = event->role != ROLE_ALREADY_RUNNING;

    end_run(tracker, processor, event, false);
    executor->overhead_ns += processor->open_ns;
    executor->runs += is_seen_to_begin && !tracker->findings->tasks.items[task].is_idle;
    tracker->findings->tasks.items[task].runs += is_seen_to_begin;
    processor->task = task;
    processor->run_start = event->ns;
    processor->open_ns = 0;
    processor->span_had_task = true;
    /* It may have run where events were lost, and left those calls. */
    if (owner->stack.calls.count != 0 && has_gap_since(tracker->analysis, owner->left_ns))
        close_calls(&tracker->analysis->profile, &owner->stack,
                    tracker->findings->tasks.items[task].run_ns);
}

static void finish_name(struct switch_tracker *tracker, struct processor *processor)
{
    char *name = item_string_take(&processor->name);

    owner_named(&tracker->owners, processor->naming, name, processor->is_rename);
    processor->naming = NO_INDEX;
    free(name);
}

static void end_span(struct switch_tracker *tracker, struct processor *processor,
                     const struct event *event)
{
    struct executor *executor = executor_of(tracker, event);

    advance(tracker, processor, event);
    if (!event->borders_gap && processor->task != NO_INDEX &&
        !tracker->findings->tasks.items[processor->task].is_idle) {
        executor->current = processor->task;
        executor->running_ns = processor->open_ns;
    }
    end_run(tracker, processor, event, !event->borders_gap);
    *(processor->span_had_task ? &executor->overhead_ns : &executor->unknown_ns) +=
        processor->open_ns;
    processor->open_ns = 0;
    processor->span_had_task = false;
}

static void track_call(struct switch_tracker *tracker, struct processor *processor,
                       const struct event *event)
{
    struct call_stack *stack = &processor->interrupt_stack;

    advance(tracker, processor, event);

    uint64_t clock = executor_of(tracker, event)->interrupt_ns;

    if (processor->interrupts == 0 && processor->task != NO_INDEX) {
        stack = &tracker->owners.list.items[processor->task].stack;
        clock = tracker->findings->tasks.items[processor->task].run_ns + processor->open_ns;
    } else if (processor->interrupts == 0) {
        stack = &processor->untasked_stack;
        clock = processor->open_ns;
    }
    if (event->role == ROLE_FUNCTION_ENTRY)
        enter_function(&tracker->analysis->profile, stack, event, clock);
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
    const struct recording *recording = tracker->analysis->recording;

    switch (event->role) {
    case ROLE_THREAD_BEGIN:
    case ROLE_ALREADY_RUNNING:
        if (processor->task == NO_INDEX)
            begin_run(tracker, processor, event);
        break;
    case ROLE_THREAD_CREATE:
    case ROLE_THREAD_ID:
        processor->is_rename = event->role == ROLE_THREAD_ID;
        processor->naming = processor->is_rename ? owner_of(&tracker->owners, event->data)
                                                 : owner_created(&tracker->owners, event->data);
        break;
    case ROLE_THREAD_NAME:
        if (processor->naming != NO_INDEX)
            item_string_add(&processor->name, recording->format, event->data);
        break;
    case ROLE_THREAD_END:
        owner_ended(&tracker->owners, event->data,
                    recording->dialect.in_version_10[event->number] == KYMO_EVENT_THREAD_DELETE);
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
        break;
    }
}

/* Returns the task that the event belongs to. */
static inline uint32_t track_event(struct switch_tracker *tracker, const struct event *event)
{
    struct processor *processor = &tracker->processors[event->processor];
    uint32_t task = processor->task;

    if (__builtin_expect(processor->naming != NO_INDEX, false) && event->role != ROLE_THREAD_NAME)
        finish_name(tracker, processor);
    if (event->role == ROLE_PLAIN)
        return task;
    if (event->role == ROLE_SWITCH_OUT) {
        bool is_current =
            task != NO_INDEX && tracker->findings->tasks.items[task].id == event->data;

        end_run(tracker, processor, event, false);
        if (__builtin_expect(is_current, true))
            return task;
        tracker->mismatches += task != tracker->owners.other || task == NO_INDEX;
        return owner_of(&tracker->owners, event->data);
    }
    if (event->role == ROLE_SWITCH_IN) {
        begin_run(tracker, processor, event);
    } else if (event->role == ROLE_INTERRUPT_ENTRY) {
        advance(tracker, processor, event);
        processor->interrupts++;
    } else if (event->role == ROLE_INTERRUPT_EXIT) {
        advance(tracker, processor, event);
        if (processor->interrupts > 1)
            processor->interrupts--;
        else
            leave_interrupts(tracker, processor, event);
    } else {
        track_rare_event(tracker, processor, event);
    }
    return processor->task;
}

void switches_feed(struct switch_tracker *tracker, const struct event *events, size_t count,
                   struct attribution *attributions)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t task = track_event(tracker, &events[i]);

        if (attributions != NULL)
            attributions[i] = (struct attribution){task, events[i].processor, 0};
    }
}

void switches_finish(struct switch_tracker *tracker)
{
    struct diagnostics *diagnostics = tracker->analysis->diagnostics;

    for (size_t i = 0; i < tracker->owners.list.count; i++)
        close_calls(&tracker->analysis->profile, &tracker->owners.list.items[i].stack,
                    tracker->findings->tasks.items[i].run_ns);
    if (tracker->mismatches != 0)
        warn_user(diagnostics,
                  "%" PRIu64 " time%s a thread was switched out that had not been switched in, so "
                  "events are missing and some runs may be billed to the wrong thread",
                  tracker->mismatches, plural(tracker->mismatches));
    if (tracker->owners.other != NO_INDEX)
        warn_user(diagnostics, "the threads after the first %u are summed up as \"(other)\"",
                  THREADS_MAX);
}

void switches_close(struct switch_tracker *tracker)
{
    for (uint32_t i = 0; i < tracker->analysis->recording->processor_count; i++) {
        free(tracker->processors[i].interrupt_stack.calls.items);
        free(tracker->processors[i].untasked_stack.calls.items);
    }
    owners_free(&tracker->owners);
    free(tracker->processors);
    free(tracker);
}
