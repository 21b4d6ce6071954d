/* Closes the phases where a recording ends, and joins them with what its notes say. */
#include "host/profile/seen_runs.h"

#include <stdlib.h>

static void take_open_runs(struct phases *phases)
{
    const struct metadata *metadata = &phases->recording->metadata;
    const struct recorded_figures *figures = &metadata->figures;
    bool has_later_word = metadata->process.has_totals && !phases->recording->is_live;

    for (size_t i = 0; !has_later_word && i < figures->open_runs.count; i++) {
        if (figures->open_runs.items[i].end_ns != 0)
            take_open_run(phases, &figures->open_runs.items[i]);
    }
    for (size_t i = 0; has_later_word && follows_each_run(phases) && i < figures->executors.count;
         i++) {
        const struct kymo_executor_totals_note *totals = &figures->executors.items[i];

        if (totals->phase == KYMO_PHASE_RUNNING && totals->node != KYMO_NODE_SELF)
            take_open_run(phases,
                          &(struct holdup){totals->executor, totals->node, .task = totals->task,
                                           totals->open_ticks, totals->preempted_ticks,
                                           metadata->process.end_ns});
    }
}

void phases_finish(struct phases *phases, uint64_t last_ns, struct diagnostics *diagnostics)
{
    const struct metadata *metadata = &phases->recording->metadata;

    take_open_runs(phases);
    if (phases->longest.queues.count != 0)
        phase_of(phases, (uint32_t)phases->longest.queues.count - 1);

    uint64_t *last_end_ns = allocate(phases->profile->executors.count, sizeof *last_end_ns);

    for (uint32_t i = 0; i < phases->executors.count; i++) {
        bool is_running = phases->executors.items[i].phase == KYMO_PHASE_RUNNING;

        /* Rest goes on in silence, but a run that did so would be in the totals. */
        close_phase(phases, i, is_running ? last_ns : later_of(last_ns, metadata->process.end_ns),
                    true);
        recall_runs(phases, i, UINT64_MAX - SAME_MOMENT_NS);
        last_end_ns[i] = phases->executors.items[i].last_end_ns;
    }
    /* The notes count passes from the start. */
    for (uint32_t i = 0; !metadata->was_joined && !phases->profile->is_cut &&
                         i < metadata->figures.passes.count && i < phases->profile->executors.count;
         i++) {
        phases->profile->executors.items[i].passes = metadata->figures.passes.items[i].passes;
        phases->profile->executors.items[i].counts_passes = true;
    }
    if (metadata->process.has_totals && phases->profile->is_cut)
        apply_totals_to_cut(phases->profile, phases->recording, &phases->longest, diagnostics);
    else if (metadata->process.has_totals)
        apply_totals(phases->profile, phases->recording, &phases->longest, last_end_ns,
                     diagnostics);
    /* Its only runs may have been adopted while they ran. */
    if (phases->profile->tasks.count != 0)
        phases->profile->tasks.items[KYMO_NODE_UNNAMED].is_unused =
            (phases->profile->tasks.items[KYMO_NODE_UNNAMED].runs |
             phases->profile->tasks.items[KYMO_NODE_UNNAMED].run_ns) == 0;
    delays_finish(phases->profile, phases->recording, diagnostics);
    warn_of_shortfalls(phases->recording, diagnostics);
    if (phases->has_overlong_run)
        warn_user(
            diagnostics,
            "a run of over %s is too long for its event, so it is given as the time for which "
            "it was seen, with what preempted it",
            duration_text(ticks_to_ns(phases->recording, UINT32_MAX)).text);
    free(last_end_ns);
}

void phases_finish_early(struct phases *phases, const struct progress *progress,
                         struct diagnostics *diagnostics)
{
    const struct recording *recording = phases->recording;
    const struct recorded_figures *figures = &recording->metadata.figures;
    struct profile *profile = phases->profile;

    refresh_names(profile, &recording->metadata);
    for (size_t i = 0; i < figures->open_runs.count; i++) {
        struct holdup run = figures->open_runs.items[i];
        uint64_t ahead_ns = earlier_by(run.end_ns, progress->known_ns);
        uint64_t ahead = (uint64_t)((__uint128_t)ahead_ns * recording->frequency / 1000000000u);

        if (run.end_ns == 0 || ahead >= run.ticks)
            continue;
        run.ticks -= ahead;
        run.end_ns -= ahead_ns;
        take_open_run(phases, &run);
    }
    /* A run that goes on is told of by notes, so silence prolongs only the other phases. */
    for (uint32_t i = 0; i < phases->executors.count; i++)
        close_phase(phases, i,
                    phases->executors.items[i].phase == KYMO_PHASE_RUNNING ? progress->known_ns
                                                                           : progress->quiet_ns,
                    true);
    for (uint32_t i = 0; i < figures->passes.count && i < profile->executors.count; i++) {
        profile->executors.items[i].passes = figures->passes.items[i].passes;
        profile->executors.items[i].runs = figures->passes.items[i].runs;
    }
    profile->long_passes.count = profile->long_passes.list.count = 0;
    profile->long_wakes.count = profile->long_wakes.list.count = 0;
    delays_init(&phases->delays, profile, recording);
    delays_finish(profile, recording, diagnostics);
    warn_of_shortfalls(recording, diagnostics);
}
