#include "host/profile/rtems_threads.h"

#include <inttypes.h>
#include <stdlib.h>

/*
 * A dump's header names each id's last owner, and a server's names the owner at connection. A
 * stream is taken as a server's if it has no fatal error and never creates the listed name.
 */
static bool lists_first_owner(const struct recording *recording,
                              const struct thread_listing *listing)
{
    return !recording->has_fatal_event && !listing->listed_owner_was_created;
}

static bool is_blank(const char *name)
{
    return name[strspn(name, " ")] == '\0';
}

/* Returns the name from the header if it belongs to this owner of the id, or else NULL. */
static const char *listed_name(const struct owners *owners, uint32_t task)
{
    const struct thread_listing *listing =
        find_listing(owners->recording, owners->profile->tasks.items[task].id);

    if (listing == NULL || listing->name == NULL || is_blank(listing->name))
        return NULL;
    if (listing->creates != 0 && lists_first_owner(owners->recording, listing))
        return owners->list.items[task].is_first ? listing->name : NULL;

    const struct owner *owner = &owners->list.items[task];
    /* An owner that runs before its create event will get that create, unless it ends first. */
    bool awaits_create = !owner->was_created && (!listing->ever_ends || !owner->is_first);

    return owner->creates + (awaits_create && owner->creates < listing->creates) == listing->creates
               ? listing->name
               : NULL;
}

static void give_default_name(struct owners *owners, uint32_t index)
{
    struct task *task = &owners->profile->tasks.items[index];
    const char *listed = listed_name(owners, index);
    char *id = format_text("0x%08" PRIx64, task->id);

    name_task(task, listed != NULL ? listed : task->is_idle ? "IDLE" : id);
    free(id);
}

static uint32_t add_task(struct owners *owners, uint64_t id)
{
    struct task *task = LIST_ADD(owners->profile->tasks);

    task->id = id;
    task->is_idle = is_idle_thread(id);
    LIST_EXTEND(owners->list, owners->profile->tasks.count);
    return (uint32_t)owners->list.count - 1;
}

static uint32_t add_owner(struct owners *owners, uint64_t id)
{
    uint32_t earlier = id_map_get(&owners->task_by_id, id);

    if (owners->list.count >= THREADS_MAX) {
        if (owners->other == NO_INDEX) {
            owners->other = add_task(owners, 0);
            name_task(&owners->profile->tasks.items[owners->other], "(other)");
        }
        if (earlier != NO_INDEX)
            id_map_put(&owners->task_by_id, id, owners->other);
        return owners->other;
    }

    uint32_t task = add_task(owners, id);

    if (earlier != NO_INDEX)
        owners->list.items[task].creates = owners->list.items[earlier].creates;
    owners->list.items[task].is_first = earlier == NO_INDEX;
    id_map_put(&owners->task_by_id, id, task);
    give_default_name(owners, task);
    return task;
}

void owners_init(struct owners *owners, const struct recording *recording, struct profile *profile)
{
    *owners = (struct owners){.recording = recording, .profile = profile, .other = NO_INDEX};
    owners->namings = allocate(recording->processor_count, sizeof *owners->namings);
    for (size_t i = 0; i < recording->listed_ids.count; i++)
        add_owner(owners, recording->listed_ids.items[i]);
}

void owners_free(struct owners *owners)
{
    for (size_t i = 0; i < owners->list.count; i++)
        free(owners->list.items[i].stack.calls.items);
    free(owners->list.items);
    free(owners->namings);
    id_map_free(&owners->task_by_id);
}

uint32_t find_new_owner(struct owners *owners, uint64_t id)
{
    uint32_t task = id_map_get(&owners->task_by_id, id);
    const struct thread_listing *listing = find_listing(owners->recording, id);

    /* Processors' times disagree a little, so the next owner may run before its create is seen. */
    if (task == NO_INDEX ||
        (listing != NULL && owners->list.items[task].creates < listing->creates))
        return add_owner(owners, id);
    return task;
}

static uint32_t owner_created(struct owners *owners, uint64_t id)
{
    uint32_t task = id_map_get(&owners->task_by_id, id);

    if (task == NO_INDEX || owners->list.items[task].was_created ||
        owners->list.items[task].has_ended)
        task = add_owner(owners, id);
    if (task == owners->other)
        return task;
    owners->list.items[task].was_created = true;
    owners->list.items[task].creates++;
    give_default_name(owners, task);
    return task;
}

static void owner_ended(struct owners *owners, uint64_t id, bool is_deleted)
{
    uint32_t task = id_map_get(&owners->task_by_id, id);

    if (task == NO_INDEX)
        task = add_owner(owners, id);
    if (task != owners->other) {
        owners->list.items[task].has_ended = true;
        owners->list.items[task].was_deleted |= is_deleted;
    }
}

static void owner_named(struct owners *owners, uint32_t index, const char *name, bool is_rename)
{
    struct task *task = &owners->profile->tasks.items[index];

    if (index == owners->other || is_blank(name))
        return;

    const char *latest = is_rename ? NULL : listed_name(owners, index);

    name_task(task, name);
    if (latest != NULL) {
        free(task->name);
        task->name = format_text("%s", latest);
        trim_trailing_blanks(task->name);
    }
}

void owners_track(struct owners *owners, const struct event *event)
{
    const struct recording *recording = owners->recording;
    struct naming *naming = &owners->namings[event->processor];

    if (event->role == ROLE_THREAD_CREATE) {
        *naming = (struct naming){true, false, owner_created(owners, event->data), event->ns, {0}};
    } else if (event->role == ROLE_THREAD_ID) {
        *naming = (struct naming){true, true, owner_of(owners, event->data), event->ns, {0}};
    } else if (event->role == ROLE_THREAD_END) {
        owner_ended(owners, event->data,
                    recording->dialect.in_version_10[event->number] == KYMO_EVENT_THREAD_DELETE);
    } else if (event->role == ROLE_THREAD_NAME && naming->is_open && naming->ns == event->ns) {
        /* A name's items have no time of their own, so they share that of what they follow. */
        item_string_add(&naming->name, recording->format, event->data);

        char *name = text_from_bytes(naming->name.bytes, naming->name.size);

        owner_named(owners, naming->task, name, naming->is_rename);
        free(name);
    }
}

static void bill_until(const struct switch_tracker *tracker, struct processor *processor,
                       uint64_t ns, bool is_in_interrupt)
{
    struct time_range range = tracker->profile->range;

    if (is_in_interrupt) {
        processor->executor->interrupt_ns += overlap_with(range, processor->since, ns);
    } else {
        processor->open_ns += ns - processor->since;
        add_range_time(&processor->open_part, range, processor->since, ns);
    }
    processor->since = ns;
}

/* Emits slices for the interrupts nested at `level` and deeper. `exit` may be NULL. */
static void draw_own_interrupts(const struct switch_tracker *tracker, struct processor *processor,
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
        draw_own_interrupts(tracker, processor, 0, NULL);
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
    return tracker->profile->is_filtered ? processor->open_part.in_range_ns : processor->open_ns;
}

/* Resets the open time, and returns the part of it that was in range. */
static uint64_t take_open_time(const struct switch_tracker *tracker, struct processor *processor)
{
    uint64_t ns = open_in_range(tracker, processor);

    processor->open_ns = 0;
    processor->open_part = (struct range_time){0};
    return ns;
}

/* Gives the innermost interrupt what the processor's interrupts have had since the last call. */
static void bill_innermost(struct processor *processor)
{
    interrupt_stack *open = &processor->open_interrupts;

    if (open->count != 0)
        open->items[open->count - 1].own_ns +=
            processor->executor->interrupt_ns - processor->billed_ns;
    processor->billed_ns = processor->executor->interrupt_ns;
}

void enter_interrupt(const struct switch_tracker *tracker, struct processor *processor,
                     const struct event *event)
{
    advance_processor(tracker, processor, event);
    bill_innermost(processor);
    timeline_enter_interrupt(&processor->open_interrupts, processor->interrupts, event);
    processor->interrupts++;
}

/* Leaves the interrupts nested at `level` and deeper. */
static void leave_interrupts(struct switch_tracker *tracker, struct processor *processor,
                             uint32_t level, const struct event *event)
{
    const struct event *exit = event->role == ROLE_INTERRUPT_EXIT ? event : NULL;

    processor->interrupts = level;
    bill_innermost(processor);
    count_interrupts(tracker->analysis, &processor->open_interrupts, level, event->ns, exit);
    if (tracker->timeline != NULL)
        draw_own_interrupts(tracker, processor, level, exit);
    processor->open_interrupts.count = earlier_of(processor->open_interrupts.count, level);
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

    if (!profile->is_filtered)
        bill_run(profile, processor->task, processor->executor, processor->open_ns, event->ns);
    if (processor->open_ns > profile->stall_ns && !task->is_idle)
        add_stall(profile, run.whole);
    take_seen_run(profile, tracker->timeline, &run);
    if (tracker->timeline != NULL && !task->is_idle)
        timeline_state(tracker->timeline,
                       (struct slice){.owner = {processor->task, event->processor, 0},
                                      .start_ns = processor->run_start,
                                      .end_ns = event->ns,
                                      .state = {processor->task, TASK_RUNNING, NULL}});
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
    /* With a range, bill_part counts the run when it ends. */
    bool is_counted = saw_begin && !tracker->profile->is_filtered;

    end_thread_run(tracker, processor, event, false);
    executor->overhead_ns += take_open_time(tracker, processor);
    executor->runs += is_counted & !tracker->profile->tasks.items[task].is_idle;
    tracker->profile->tasks.items[task].runs += is_counted;
    processor->task = task;
    processor->run_start = event->ns;
    processor->saw_begin = saw_begin;
    processor->span_had_task = true;
    /* The thread may have run during a gap, and returned from those calls. */
    if (owner->stack.calls.count != 0 && has_gap_since(tracker->analysis, owner->left_ns))
        close_calls(&tracker->analysis->calls, &owner->stack,
                    tracker->profile->tasks.items[task].run_ns, owner->left_ns);
}

void end_processor_span(struct switch_tracker *tracker, struct processor *processor,
                        const struct event *event)
{
    struct executor *executor = processor->executor;

    advance_processor(tracker, processor, event);
    if (!event->borders_gap && !tracker->profile->is_filtered && processor->task != NO_INDEX &&
        !tracker->profile->tasks.items[processor->task].is_idle) {
        executor->current = processor->task;
        executor->running_ns = processor->open_ns;
    }
    end_thread_run(tracker, processor, event, !event->borders_gap);
    *(processor->span_had_task ? &executor->overhead_ns : &executor->unknown_ns) +=
        take_open_time(tracker, processor);
    processor->span_had_task = false;
}
