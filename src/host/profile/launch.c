#include "host/profile/launch.h"

#include "format/handover.h"

static const struct executor_totals *totals_of(const struct metadata *metadata, uint32_t executor)
{
    for (size_t i = 0; i < metadata->figures.executors.count; i++) {
        if (metadata->figures.executors.items[i].executor == executor)
            return &metadata->figures.executors.items[i];
    }
    return NULL;
}

bool is_false_executor(const struct metadata *metadata, uint32_t executor)
{
    const struct executor_totals *totals = totals_of(metadata, executor);

    return metadata->launch.exit.had_agent && metadata->has_totals &&
           (totals == NULL || (totals->runs == 0 && totals->phase != KYMO_PHASE_RUNNING &&
                               totals->task != KYMO_LIKELY_LOOP));
}

bool is_possible_loop(const struct metadata *metadata, uint32_t executor)
{
    const struct executor_totals *totals = totals_of(metadata, executor);

    return totals != NULL && totals->task == KYMO_POSSIBLE_LOOP;
}

static void drop_hidden_passes(struct profile *profile)
{
    struct delays *passes = &profile->long_passes;
    size_t kept = 0;

    for (size_t i = 0; i < passes->list.count; i++) {
        if (!profile->executors.items[passes->list.items[i].executor].is_hidden)
            passes->list.items[kept++] = passes->list.items[i];
        else if (passes->count != 0)
            passes->count--;
    }
    passes->list.count = kept;
}

static void hide_false_loops(struct profile *profile, const struct metadata *metadata)
{
    for (size_t i = 0; i < profile->executors.count; i++) {
        struct executor *executor = &profile->executors.items[i];

        executor->is_hidden |= executor->runs == 0 && executor->run_ns == 0 &&
                               executor->current == NO_INDEX &&
                               (!metadata->has_totals || is_false_executor(metadata, (uint32_t)i));
        /* There, a thread is not known to be in a loop at all. */
        executor->between_runs_ns = 0;
    }
    for (size_t i = 0; i < profile->tasks.count; i++) {
        struct task *task = &profile->tasks.items[i];

        task->is_unused |= task->runs == 0 && task->run_ns == 0;
    }
    drop_hidden_passes(profile);
}

void apply_launch(struct profile *profile, const struct metadata *metadata)
{
    if (metadata->launch.exit.had_agent)
        hide_false_loops(profile, metadata);
    if (metadata->launch.left_out.longest_stall_ns > profile->stall_ns && !profile->is_cut)
        profile->left_out_stalls = metadata->launch.left_out.stalls;
    profile->stall_count += profile->left_out_stalls;
}
