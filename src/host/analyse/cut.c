#include "host/analyse/cut.h"

static void bill_part(struct findings *findings, const struct seen_run *run)
{
    const struct stall *whole = &run->whole;
    struct task *task = &findings->tasks.items[whole->task];
    struct executor *executor = &findings->executors.items[whole->executor];
    struct time_range range = findings->range;
    bool is_counted = run->has_begin && whole->start_ns >= range.first_ns;

    bill_run(findings, whole->task, executor, run->own.in_range_ns, clamp_to(range, whole->end_ns));
    task->runs += is_counted;
    executor->runs += is_counted && !task->is_idle;
    if (!task->is_idle && (whole->is_open || whole->end_ns > range.last_ns)) {
        executor->current = whole->task;
        executor->running_ns = run->own.so_far_ns;
        executor->running_until_ns = clamp_to(range, whole->end_ns);
    }
}

void take_seen_run(struct findings *findings, struct timeline *timeline, const struct seen_run *run)
{
    const struct stall *whole = &run->whole;

    if (findings->is_cut && reaches_into(findings->range, whole->start_ns, whole->end_ns))
        bill_part(findings, run);
    if (timeline == NULL)
        return;

    uint64_t elapsed_ns = overlap_with(findings->range, whole->start_ns, whole->end_ns);
    uint64_t own_ns = findings->is_cut ? run->own.in_range_ns : whole->duration_ns;

    timeline_run(timeline,
                 (struct slice){
                     .kind = SLICE_RUN,
                     .owner = {whole->task, whole->executor, 0},
                     .start_ns = whole->start_ns,
                     .end_ns = whole->end_ns,
                     .is_partial = !run->has_begin || !run->has_end,
                     .wake = run->wake,
                     .run = {run->is_unbroken ? elapsed_ns : own_ns, whole->task_id, run->reason,
                             whole->duration_ns > findings->stall_ns &&
                                 !findings->tasks.items[whole->task].is_idle,
                             run->holds_interrupts},
                 },
                 run->holds_interrupts);
}

void cut_begin(struct findings *findings, const struct notes *notes, struct time_range range)
{
    bool holds_life =
        notes->has_totals && range.first_ns <= notes->start_ns && range.last_ns >= notes->end_ns;

    findings->range = holds_life ? ALL_TIME : range;
    findings->is_cut = !is_all_time(findings->range);
}

static void drop_absent_rows(struct findings *findings)
{
    size_t kept = 0;

    for (size_t i = 0; i < findings->tasks.count; i++) {
        struct task *task = &findings->tasks.items[i];

        task->is_unused |= task->runs == 0 && task->run_ns == 0;
    }
    for (size_t i = 0; i < findings->functions.count; i++) {
        const struct function *function = &findings->functions.items[i];

        if (function->calls != 0 || function->total_ns != 0)
            findings->functions.items[kept++] = *function;
    }
    findings->functions.count = kept;
}

static void cut_ending(struct findings *findings, const struct notes *notes, uint64_t last_ns)
{
    size_t kept = 0;

    findings->ending_ns = findings->fatal.happened ? findings->fatal.ns
                          : notes->has_totals      ? notes->end_ns
                                                   : last_ns;
    findings->ends_outside_range = !is_in_range(findings->range, findings->ending_ns);
    for (size_t i = 0; !findings->ends_outside_range && i < findings->last_events.count; i++) {
        if (is_in_range(findings->range, findings->last_events.items[i].event.ns))
            findings->last_events.items[kept++] = findings->last_events.items[i];
    }
    findings->last_events.count = kept;
}

/* A processor's own gaps are known, but an executor may have been in any ring. */
static void count_unseen_time(struct findings *findings, const struct notes *notes,
                              uint64_t last_ns)
{
    uint64_t life_ns =
        overlap_with(findings->range, notes->start_ns, later_of(notes->end_ns, last_ns));

    for (size_t i = 0; i < findings->executors.count; i++) {
        struct executor *executor = &findings->executors.items[i];

        executor->unknown_ns += earlier_by(life_ns, window_of(executor));
    }
}

void cut_finish(struct findings *findings, const struct recording *recording, uint64_t last_ns,
                struct diagnostics *diagnostics)
{
    const struct notes *notes = &recording->notes;

    drop_absent_rows(findings);
    cut_ending(findings, notes, last_ns);
    if (!recording->is_kymo || (findings->lost_in_range == 0 && !findings->has_unrecorded_runs))
        return;
    count_unseen_time(findings, notes, last_ns);
    if (notes->has_totals)
        warn_user(diagnostics,
                  "events in the range were %s, and of that time only the "
                  "longest runs are known; without a range, the totals have all",
                  findings->lost_in_range != 0 ? "overwritten" : "switched off");
}
