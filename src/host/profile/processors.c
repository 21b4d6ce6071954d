#include "host/profile/processors.h"

static void bill_until(const struct switch_tracker *tracker, struct processor *processor,
                       uint64_t ns, bool is_in_interrupt)
{
    struct time_range range = tracker->profile->range;

    if (is_in_interrupt) {
        processor->executor->interrupt_ns += overlap_with(range, processor->since, ns);
    } else {
        processor->open_ns += ns - processor->since;
        add_cut_time(&processor->open_part, range, processor->since, ns);
    }
    processor->since = ns;
}

/* Ends the slices of all but `level` of them. `exit` may be NULL. */
static void draw_interrupts(const struct switch_tracker *tracker, struct processor *processor,
                            uint32_t level, const struct event *exit)
{
    uint32_t executor = (uint32_t)(processor - tracker->processors);

    timeline_leave_interrupts(
        tracker->timeline, &processor->open_interrupts, level,
        (struct interrupt_place){
            {NO_INDEX, executor, 0}, processor->task != NO_INDEX, processor->run_start, 0},
        processor->since, exit);
}

/* RTEMS's fast idle skips ticks in a loop inside the clock's interrupt, and those are idle time. */
static void bill_skip(const struct switch_tracker *tracker, struct processor *processor)
{
    struct event resumption = {.ns = processor->skip_end};

    bill_until(tracker, processor, later_of(processor->skip_start, processor->since), true);
    if (tracker->timeline != NULL) {
        resumption.data = processor->open_interrupts.items[0].vector;
        draw_interrupts(tracker, processor, 0, NULL);
        timeline_enter_interrupt(&processor->open_interrupts, 0, &resumption);
    }
    bill_until(tracker, processor, resumption.ns, false);
}

void advance_processor(const struct switch_tracker *tracker, struct processor *processor,
                       const struct event *event)
{
    if (processor->skip_end > processor->since)
        bill_skip(tracker, processor);
    bill_until(tracker, processor, event->ns, processor->interrupts > 0);
}

void note_missed_time(const struct switch_tracker *tracker, struct processor *processor,
                      const struct event *event)
{
    if (processor->interrupts != 1 || processor->task == NO_INDEX ||
        !tracker->profile->tasks.items[processor->task].is_idle)
        return;
    if (processor->skip_end > processor->since)
        bill_skip(tracker, processor);
    processor->skip_start = earlier_by(event->ns, event->data);
    processor->skip_end = event->ns;
}

uint64_t open_in_range(const struct switch_tracker *tracker, const struct processor *processor)
{
    return tracker->profile->is_cut ? processor->open_part.in_range_ns : processor->open_ns;
}

/* Gives the part that is in range. */
static uint64_t take_open_time(const struct switch_tracker *tracker, struct processor *processor)
{
    uint64_t ns = open_in_range(tracker, processor);

    processor->open_ns = 0;
    processor->open_part = (struct cut_time){0};
    return ns;
}

void enter_interrupt(const struct switch_tracker *tracker, struct processor *processor,
                     const struct event *event)
{
    advance_processor(tracker, processor, event);
    if (tracker->timeline != NULL)
        timeline_enter_interrupt(&processor->open_interrupts, processor->interrupts, event);
    processor->interrupts++;
}

/* Leaves all but `level` of them. */
static void leave_interrupts(struct switch_tracker *tracker, struct processor *processor,
                             uint32_t level, const struct event *event)
{
    processor->interrupts = level;
    if (tracker->timeline != NULL)
        draw_interrupts(tracker, processor, level,
                        event->role == ROLE_INTERRUPT_EXIT ? event : NULL);
    if (level == 0 && processor->interrupt_stack.calls.count != 0)
        close_calls(&tracker->analysis->calls, &processor->interrupt_stack,
                    processor->executor->interrupt_ns, event->ns);
}

void exit_interrupt(struct switch_tracker *tracker, struct processor *processor,
                    const struct event *event)
{
    advance_processor(tracker, processor, event);
    leave_interrupts(tracker, processor, (uint32_t)earlier_by(processor->interrupts, 1), event);
}

void end_thread_run(struct switch_tracker *tracker, struct processor *processor,
                    const struct event *event, bool is_open)
{
    struct profile *profile = tracker->profile;

    advance_processor(tracker, processor, event);
    /* No thread switch happens inside an interrupt, so any entry still open lacks its exit. */
    if (processor->interrupts > 0)
        leave_interrupts(tracker, processor, 0, event);
    if (processor->task == NO_INDEX) {
        if (processor->untasked_stack.calls.count != 0)
            close_calls(&tracker->analysis->calls, &processor->untasked_stack,
                        open_in_range(tracker, processor), event->ns);
        return;
    }

    const struct task *task = &profile->tasks.items[processor->task];
    const struct seen_run run = {
        .whole = {processor->task, event->processor, processor->run_start, event->ns,
                  processor->open_ns, task->id, is_open},
        .own = processor->open_part,
        .has_begin = processor->saw_begin,
        .has_end = event->role != ROLE_SPAN_END,
        .holds_interrupts = true,
    };

    if (!profile->is_cut)
        bill_run(profile, processor->task, processor->executor, processor->open_ns, event->ns);
    if (processor->open_ns > profile->stall_ns && !task->is_idle)
        add_stall(profile, run.whole);
    take_seen_run(profile, tracker->timeline, &run);
    take_open_time(tracker, processor);
    tracker->owners.list.items[processor->task].left_ns = event->ns;
    processor->task = NO_INDEX;
}

void begin_thread_run(struct switch_tracker *tracker, struct processor *processor,
                      const struct event *event)
{
    uint32_t task = owner_of(&tracker->owners, event->data);
    struct owner *owner = &tracker->owners.list.items[task];
    struct executor *executor = processor->executor;
    bool saw_begin = event->role != ROLE_ALREADY_RUNNING;
    /* A cut counts a run as it ends. */
    bool is_counted = saw_begin && !tracker->profile->is_cut;

    end_thread_run(tracker, processor, event, false);
    executor->overhead_ns += take_open_time(tracker, processor);
    executor->runs += is_counted & !tracker->profile->tasks.items[task].is_idle;
    tracker->profile->tasks.items[task].runs += is_counted;
    processor->task = task;
    processor->run_start = event->ns;
    processor->saw_begin = saw_begin;
    processor->span_had_task = true;
    /* It may have run where events were lost, and left those calls. */
    if (owner->stack.calls.count != 0 && has_gap_since(tracker->analysis, owner->left_ns))
        close_calls(&tracker->analysis->calls, &owner->stack,
                    tracker->profile->tasks.items[task].run_ns, owner->left_ns);
}

void end_processor_span(struct switch_tracker *tracker, struct processor *processor,
                        const struct event *event)
{
    struct executor *executor = processor->executor;

    advance_processor(tracker, processor, event);
    if (!event->borders_gap && !tracker->profile->is_cut && processor->task != NO_INDEX &&
        !tracker->profile->tasks.items[processor->task].is_idle) {
        executor->current = processor->task;
        executor->running_ns = processor->open_ns;
    }
    end_thread_run(tracker, processor, event, !event->borders_gap);
    *(processor->span_had_task ? &executor->overhead_ns : &executor->unknown_ns) +=
        take_open_time(tracker, processor);
    processor->span_had_task = false;
}
