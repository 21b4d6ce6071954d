#include "host/profile/seen_runs.h"

void hand_on_run(struct phases *phases, struct seen_run run, struct cut_time preempted)
{
    struct profile *profile = phases->profile;
    const struct run *whole = &run.whole;
    struct executor *executor = &profile->executors.items[whole->executor];
    struct cut_time elapsed = {0};

    add_cut_time(&elapsed, profile->range, whole->start_ns, whole->end_ns);
    run.is_unbroken = preempted.so_far_ns == 0 &&
                      !differ_by_preemption(whole->end_ns - whole->start_ns, whole->duration_ns);
    run.own = (struct cut_time){whole->duration_ns, whole->duration_ns};
    /* The length that the recorder measured is exact, so events only divide one that is cut. */
    if (whole->end_ns > profile->range.last_ns)
        run.own.so_far_ns =
            earlier_of(whole->duration_ns, earlier_by(elapsed.so_far_ns, preempted.so_far_ns));
    if (elapsed.in_range_ns != whole->end_ns - whole->start_ns)
        run.own.in_range_ns =
            earlier_of(whole->duration_ns, earlier_by(elapsed.in_range_ns, preempted.in_range_ns));
    if (profile->is_cut && reaches_into(profile->range, whole->start_ns, whole->end_ns)) {
        executor->unnamed_ns += whole->task == KYMO_NODE_UNNAMED ? run.own.in_range_ns : 0;
        if (!run.is_unbroken)
            executor->interrupt_ns += earlier_by(elapsed.in_range_ns, run.own.in_range_ns);
    }
    phases->executors.items[whole->executor].told_until_ns = whole->end_ns;
    take_seen_run(profile, phases->timeline, &run);
}

/* Those that end by `latest_end_ns`, and before `ns` but for the dating. */
static void recall_up_to(struct phases *phases, uint32_t executor, uint64_t ns,
                         uint64_t latest_end_ns)
{
    for (const struct holdup *next; (next = next_to_recall(&phases->longest, executor)) != NULL;
         drop_recalled(&phases->longest, executor)) {
        struct run run = dated_run(phases->recording, next);

        if (run.start_ns + SAME_MOMENT_NS >= ns || run.end_ns > latest_end_ns)
            return;
        /* Events that overlap it know better. */
        if (run.start_ns + SAME_MOMENT_NS < phases->executors.items[executor].told_until_ns)
            continue;
        run.end_ns = earlier_of(run.end_ns, ns);
        node_row(phases->profile, &phases->recording->metadata, run.task)->is_unused = false;
        hand_on_run(phases, (struct seen_run){run, .has_begin = true, .has_end = true},
                    (struct cut_time){0});
    }
}

void recall_runs(struct phases *phases, uint32_t executor, uint64_t ns)
{
    recall_up_to(phases, executor, ns, ns + SAME_MOMENT_NS);
}

/* For a moment inside a run, which may be about to end and must not be taken for an earlier one. */
static void recall_before_run(struct phases *phases, uint32_t executor, uint64_t ns)
{
    recall_up_to(phases, executor, ns, earlier_by(ns, SAME_MOMENT_NS));
}

void recall_before_interrupt(struct phases *phases, uint32_t executor, uint64_t start_ns)
{
    struct executor_state *state = phase_of(phases, executor);

    recall_before_run(phases, executor,
                      state->phase == KYMO_PHASE_RUNNING ? state->since : start_ns);
    state->told_until_ns = later_of(state->told_until_ns, start_ns);
}

bool recall_end(struct phases *phases, struct run *run)
{
    const struct holdup *next;

    recall_before_run(phases, run->executor, run->start_ns);
    next = next_to_recall(&phases->longest, run->executor);
    if (next == NULL || next->node != run->task || next->end_ns + SAME_MOMENT_NS < run->end_ns ||
        dated_run(phases->recording, next).start_ns > run->start_ns + SAME_MOMENT_NS)
        return false;
    *run = dated_run(phases->recording, next);
    drop_recalled(&phases->longest, run->executor);
    return true;
}
