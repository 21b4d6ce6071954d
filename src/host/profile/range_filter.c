/* Figures for a range of time. They come from its events, and never from the totals. */
#include "host/profile/tracker.h"

static void bill_part(struct profile *profile, const struct seen_run *run)
{
    const struct run *whole = &run->whole;
    struct task *task = &profile->tasks.items[whole->task];
    struct executor *executor = &profile->executors.items[whole->executor];
    struct time_range range = profile->range;
    bool is_counted = run->has_begin && whole->start_ns >= range.first_ns;

    bill_run(profile, whole->task, executor, run->own.in_range_ns, clamp_to(range, whole->end_ns));
    task->runs += is_counted;
    executor->runs += is_counted && !task->is_idle;
    if (!task->is_idle && (whole->is_open || whole->end_ns > range.last_ns)) {
        executor->current = whole->task;
        executor->running_ns = run->own.so_far_ns;
        executor->running_until_ns = clamp_to(range, whole->end_ns);
    }
}

void take_seen_run(struct profile *profile, struct timeline *timeline, const struct seen_run *run)
{
    const struct run *whole = &run->whole;

    if (profile->is_filtered && reaches_into(profile->range, whole->start_ns, whole->end_ns))
        bill_part(profile, run);
    if (timeline == NULL)
        return;

    uint64_t elapsed_ns = overlap_with(profile->range, whole->start_ns, whole->end_ns);
    uint64_t own_ns = profile->is_filtered ? run->own.in_range_ns : whole->duration_ns;

    timeline_run(timeline,
                 (struct slice){
                     .kind = SLICE_RUN,
                     .owner = {whole->task, whole->executor, 0},
                     .start_ns = whole->start_ns,
                     .end_ns = whole->end_ns,
                     .is_partial = !run->has_begin || !run->has_end,
                     .wake = run->wake,
                     .run = {run->is_unbroken ? elapsed_ns : own_ns, whole->task_id, run->reason,
                             is_too_long(profile, &profile->executors.items[whole->executor],
                                         whole->duration_ns) &&
                                 !profile->tasks.items[whole->task].is_idle,
                             run->holds_interrupts},
                 },
                 run->holds_interrupts);
}

void range_filter_begin(struct profile *profile, const struct metadata *metadata,
                        struct time_range range)
{
    bool holds_life = metadata->process.has_totals &&
                      range.first_ns <= metadata->process.start_ns &&
                      range.last_ns >= metadata->process.end_ns;

    profile->range = holds_life ? ALL_TIME : range;
    profile->is_filtered = !is_all_time(profile->range);
}

static void drop_absent_rows(struct profile *profile)
{
    size_t kept = 0;

    for (size_t i = 0; i < profile->tasks.count; i++) {
        struct task *task = &profile->tasks.items[i];

        task->is_unused |= task->runs == 0 && task->run_ns == 0;
    }
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct function *function = &profile->functions.items[i];

        if (function->calls != 0 || function->total_ns != 0)
            profile->functions.items[kept++] = *function;
    }
    profile->functions.count = kept;
}

static void filter_ending(struct profile *profile, const struct metadata *metadata,
                          uint64_t last_ns)
{
    size_t kept = 0;

    profile->ending_ns = profile->fatal.happened        ? profile->fatal.ns
                         : metadata->process.has_totals ? metadata->process.end_ns
                                                        : last_ns;
    profile->ends_outside_range = !is_in_range(profile->range, profile->ending_ns);
    for (size_t i = 0; !profile->ends_outside_range && i < profile->last_events.count; i++) {
        if (is_in_range(profile->range, profile->last_events.items[i].event.ns))
            profile->last_events.items[kept++] = profile->last_events.items[i];
    }
    profile->last_events.count = kept;
}

/* A gap in any ring can affect any executor, so all unaccounted time is unknown. */
static void count_unseen_time(struct profile *profile, const struct metadata *metadata,
                              uint64_t last_ns)
{
    uint64_t life_ns = overlap_with(profile->range, metadata->process.start_ns,
                                    later_of(metadata->process.end_ns, last_ns));

    for (size_t i = 0; i < profile->executors.count; i++) {
        struct executor *executor = &profile->executors.items[i];

        executor->unknown_ns += earlier_by(life_ns, window_of(executor));
    }
}

void range_filter_finish(struct profile *profile, const struct recording *recording,
                         uint64_t last_ns, struct diagnostics *diagnostics)
{
    const struct metadata *metadata = &recording->metadata;

    drop_absent_rows(profile);
    filter_ending(profile, metadata, last_ns);
    if (!recording->is_kymo || (profile->lost_in_range == 0 && !profile->has_unrecorded_runs))
        return;
    count_unseen_time(profile, metadata, last_ns);
    if (metadata->process.has_totals)
        warn_user(diagnostics,
                  "events in the range were %s, and of that time only the "
                  "longest runs are known; without a range, the totals have all",
                  profile->lost_in_range != 0 ? "overwritten" : "switched off");
}
