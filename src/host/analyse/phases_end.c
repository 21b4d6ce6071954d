/* Closes the phases where a recording ends, and joins them with what its notes say. */
#include "host/analyse/seen_runs.h"
#include "host/analyse/shortfalls.h"

#include <stdlib.h>

static void take_open_runs(struct phases *phases)
{
    const struct notes *notes = &phases->recording->notes;
    const struct noted_figures *figures = &notes->figures;
    bool has_later_word = notes->has_totals && !phases->recording->is_live;

    for (size_t i = 0; !has_later_word && i < figures->open_runs.count; i++) {
        if (figures->open_runs.items[i].end_ns != 0)
            take_open_run(phases, &figures->open_runs.items[i]);
    }
    for (size_t i = 0; has_later_word && follows_each_run(phases) && i < figures->executors.count;
         i++) {
        const struct executor_totals *totals = &figures->executors.items[i];

        if (totals->phase == KYMO_PHASE_RUNNING && totals->node != KYMO_NODE_SELF)
            take_open_run(phases, &(struct holdup){totals->executor, totals->node,
                                                   .task = totals->task, totals->open_ticks,
                                                   totals->preempted_ticks, notes->end_ns});
    }
}

void phases_finish(struct phases *phases, uint64_t last_ns, struct diagnostics *diagnostics)
{
    const struct notes *notes = &phases->recording->notes;

    take_open_runs(phases);
    if (phases->remembered.queues.count != 0)
        phase_of(phases, (uint32_t)phases->remembered.queues.count - 1);

    uint64_t *last_end_ns = allocate(phases->findings->executors.count, sizeof *last_end_ns);

    for (uint32_t i = 0; i < phases->executors.count; i++) {
        bool is_running = phases->executors.items[i].phase == KYMO_PHASE_RUNNING;

        /* Rest goes on in silence, but a run that did so would be in the totals. */
        close_phase(phases, i, is_running ? last_ns : later_of(last_ns, notes->end_ns), true);
        recall_runs(phases, i, UINT64_MAX - SAME_MOMENT_NS);
        last_end_ns[i] = phases->executors.items[i].last_end_ns;
    }
    /* The notes count passes from the start. */
    for (uint32_t i = 0; !notes->was_joined && !phases->findings->is_cut &&
                         i < notes->figures.passes.count && i < phases->findings->executors.count;
         i++) {
        phases->findings->executors.items[i].passes = notes->figures.passes.items[i];
        phases->findings->executors.items[i].counts_passes = true;
    }
    if (notes->has_totals && phases->findings->is_cut)
        apply_totals_to_cut(phases->findings, phases->recording, &phases->remembered, diagnostics);
    else if (notes->has_totals)
        apply_totals(phases->findings, phases->recording, &phases->remembered, last_end_ns,
                     diagnostics);
    /* Its only runs may have been adopted while they ran. */
    if (phases->findings->tasks.count != 0)
        phases->findings->tasks.items[KYMO_NODE_UNNAMED].is_unused =
            (phases->findings->tasks.items[KYMO_NODE_UNNAMED].runs |
             phases->findings->tasks.items[KYMO_NODE_UNNAMED].run_ns) == 0;
    delays_finish(phases->findings, phases->recording, diagnostics);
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
    const struct noted_figures *figures = &recording->notes.figures;
    struct findings *findings = phases->findings;

    refresh_names(findings, &recording->notes);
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
    for (uint32_t i = 0; i < figures->passes.count && i < findings->executors.count; i++) {
        findings->executors.items[i].passes = figures->passes.items[i];
        findings->executors.items[i].runs = figures->runs_in_passes.items[i];
    }
    findings->long_passes.count = findings->long_passes.list.count = 0;
    findings->long_wakes.count = findings->long_wakes.list.count = 0;
    delays_init(&phases->delays, findings, recording);
    delays_finish(findings, recording, diagnostics);
    warn_of_shortfalls(recording, diagnostics);
}
