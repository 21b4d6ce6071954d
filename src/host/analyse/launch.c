#include "host/analyse/launch.h"

#include "format/handover.h"

static const struct executor_totals *totals_of(const struct notes *notes, uint32_t executor)
{
    for (size_t i = 0; i < notes->figures.executors.count; i++) {
        if (notes->figures.executors.items[i].executor == executor)
            return &notes->figures.executors.items[i];
    }
    return NULL;
}

bool is_false_executor(const struct notes *notes, uint32_t executor)
{
    const struct executor_totals *totals = totals_of(notes, executor);

    return notes->launch.exit.had_agent && notes->has_totals &&
           (totals == NULL || (totals->runs == 0 && totals->phase != KYMO_PHASE_RUNNING &&
                               totals->task != KYMO_LIKELY_LOOP));
}

bool is_possible_loop(const struct notes *notes, uint32_t executor)
{
    const struct executor_totals *totals = totals_of(notes, executor);

    return totals != NULL && totals->task == KYMO_POSSIBLE_LOOP;
}

static void drop_hidden_passes(struct findings *findings)
{
    struct delays *passes = &findings->long_passes;
    size_t kept = 0;

    for (size_t i = 0; i < passes->list.count; i++) {
        if (!findings->executors.items[passes->list.items[i].executor].is_hidden)
            passes->list.items[kept++] = passes->list.items[i];
        else if (passes->count != 0)
            passes->count--;
    }
    passes->list.count = kept;
}

static void hide_false_loops(struct findings *findings, const struct notes *notes)
{
    for (size_t i = 0; i < findings->executors.count; i++) {
        struct executor *executor = &findings->executors.items[i];

        executor->is_hidden |= executor->runs == 0 && executor->run_ns == 0 &&
                               executor->current == NO_INDEX &&
                               (!notes->has_totals || is_false_executor(notes, (uint32_t)i));
        /* There, a thread is not known to be in a loop at all. */
        executor->between_runs_ns = 0;
    }
    for (size_t i = 0; i < findings->tasks.count; i++) {
        struct task *task = &findings->tasks.items[i];

        task->is_unused |= task->runs == 0 && task->run_ns == 0;
    }
    drop_hidden_passes(findings);
}

void apply_launch(struct findings *findings, const struct notes *notes)
{
    if (notes->launch.exit.had_agent)
        hide_false_loops(findings, notes);
    if (notes->launch.left_out.longest_stall_ns > findings->stall_ns && !findings->is_cut)
        findings->left_out_stalls = notes->launch.left_out.stalls;
    findings->stall_count += findings->left_out_stalls;
}
