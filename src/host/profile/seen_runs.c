/* Emits individual runs, with their preempted time, for a timeline or a range. */
#include "host/profile/runs.h"

void emit_run(struct phases *phases, struct seen_run run, struct range_time preempted)
{
    struct profile *profile = phases->profile;
    const struct run *whole = &run.whole;
    struct executor *executor = &profile->executors.items[whole->executor];
    struct range_time elapsed = {0};

    add_range_time(&elapsed, profile->range, whole->start_ns, whole->end_ns);
    run.is_unbroken = preempted.so_far_ns == 0 &&
                      !differ_by_preemption(whole->end_ns - whole->start_ns, whole->duration_ns);
    run.own = (struct range_time){whole->duration_ns, whole->duration_ns};
    /* The recorder's length is exact, so events are used only for a run that the range splits. */
    if (whole->end_ns > profile->range.last_ns)
        run.own.so_far_ns =
            earlier_of(whole->duration_ns, earlier_by(elapsed.so_far_ns, preempted.so_far_ns));
    if (elapsed.in_range_ns != whole->end_ns - whole->start_ns)
        run.own.in_range_ns =
            earlier_of(whole->duration_ns, earlier_by(elapsed.in_range_ns, preempted.in_range_ns));
    if (profile->is_filtered && reaches_into(profile->range, whole->start_ns, whole->end_ns)) {
        executor->unnamed_ns += whole->task == KYMO_NODE_UNNAMED ? run.own.in_range_ns : 0;
        if (!run.is_unbroken)
            executor->interrupt_ns += earlier_by(elapsed.in_range_ns, run.own.in_range_ns);
    }
    phases->executors.items[whole->executor].emitted_until_ns = whole->end_ns;
    take_seen_run(profile, phases->timeline, &run);
}

/* Emits the long runs that began before `ns` and ended by `latest_end_ns`. */
static void emit_long_runs_until(struct phases *phases, uint32_t executor, uint64_t ns,
                                 uint64_t latest_end_ns)
{
    for (const struct holdup *next; (next = peek_long_run(&phases->longest, executor)) != NULL;
         pop_long_run(&phases->longest, executor)) {
        struct run run = dated_run(phases->recording, next);

        if (run.start_ns + SAME_MOMENT_NS >= ns || run.end_ns > latest_end_ns)
            return;
        /* Skip a run that overlaps one from the events, which are more exact. */
        if (run.start_ns + SAME_MOMENT_NS < phases->executors.items[executor].emitted_until_ns)
            continue;
        run.end_ns = earlier_of(run.end_ns, ns);
        node_row(phases->profile, &phases->recording->metadata, run.task)->is_unused = false;
        emit_run(phases, (struct seen_run){run, .has_begin = true, .has_end = true},
                 (struct range_time){0});
    }
}

void emit_long_runs(struct phases *phases, uint32_t executor, uint64_t ns)
{
    emit_long_runs_until(phases, executor, ns, ns + SAME_MOMENT_NS);
}

/* `ns` is inside a run. That run may end soon, and must not be taken for an earlier one. */
static void emit_before_run(struct phases *phases, uint32_t executor, uint64_t ns)
{
    emit_long_runs_until(phases, executor, ns, earlier_by(ns, SAME_MOMENT_NS));
}

void emit_before_interrupt(struct phases *phases, uint32_t executor, uint64_t start_ns)
{
    struct executor_state *state = phase_of(phases, executor);

    emit_before_run(phases, executor, state->phase == KYMO_PHASE_RUNNING ? state->since : start_ns);
    state->emitted_until_ns = later_of(state->emitted_until_ns, start_ns);
}

bool restore_run_end(struct phases *phases, struct run *run)
{
    const struct holdup *next;

    emit_before_run(phases, run->executor, run->start_ns);
    next = peek_long_run(&phases->longest, run->executor);
    if (next == NULL || next->node != run->task || next->end_ns + SAME_MOMENT_NS < run->end_ns ||
        dated_run(phases->recording, next).start_ns > run->start_ns + SAME_MOMENT_NS)
        return false;
    *run = dated_run(phases->recording, next);
    pop_long_run(&phases->longest, run->executor);
    return true;
}

/* The run that the interrupt at `level` broke into, or NULL. */
static const struct writer_run *run_under(const struct writer *writer, uint32_t level)
{
    size_t depth = writer->runs.count;

    while (depth > 0 && writer->runs.items[depth - 1].interrupts > level)
        depth--;
    return depth > 0 ? &writer->runs.items[depth - 1] : NULL;
}

static void preempt(struct phases *phases, const struct writer_run *run, uint64_t start_ns,
                    uint64_t end_ns)
{
    add_range_time(&phase_of(phases, run->executor)->preempted, phases->profile->range, start_ns,
                   end_ns);
}

static struct interrupt_place place_of(struct phases *phases, const struct writer *writer,
                                       const struct writer_run *run)
{
    struct interrupt_place place = {
        {NO_INDEX, run != NULL ? run->executor : writer->base, writer->thread},
        .first_level = run != NULL ? run->interrupts : 0};

    if (place.owner.executor != NO_INDEX) {
        const struct executor_state *state = phase_of(phases, place.owner.executor);

        place.is_in_run = state->phase == KYMO_PHASE_RUNNING;
        place.run_start_ns = state->since;
        /* The executor has moved to another thread. */
        if (place.is_in_run && run == NULL)
            place = (struct interrupt_place){.owner = {NO_INDEX, NO_INDEX, writer->thread}};
    }
    return place;
}

void draw_interrupts(struct phases *phases, struct writer *writer, uint32_t level, uint64_t ns,
                     const struct event *exit)
{
    interrupt_stack *open = &writer->open_interrupts;

    while (open->count > level) {
        uint32_t innermost = (uint32_t)open->count - 1;
        const struct writer_run *run = run_under(writer, innermost);
        struct interrupt_place place = place_of(phases, writer, run);

        if (place.owner.executor != NO_INDEX)
            emit_before_interrupt(phases, place.owner.executor,
                                  open->items[place.first_level].start_ns);
        if (run != NULL && run->interrupts == innermost)
            preempt(phases, run, open->items[innermost].start_ns, ns);
        if (phases->timeline != NULL)
            timeline_leave_interrupts(phases->timeline, open, innermost, place, ns, exit);
        open->count = innermost;
    }
}

void end_preempting_run(struct phases *phases, const struct writer *writer, uint32_t executor,
                        uint64_t ns)
{
    if (writer->runs.count < 2)
        return;

    const struct writer_run *inner = &writer->runs.items[writer->runs.count - 1];

    /* A run inside a handler is already counted in that interrupt's time. */
    if (inner->executor == executor && inner->interrupts == inner[-1].interrupts)
        preempt(phases, &inner[-1], inner->start_ns, ns);
}
