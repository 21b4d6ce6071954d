/* What kymo run and its sampler add to the profile of a process. */

#include "host/profile/totals.h"

#include <string.h>

static const struct kymo_executor_totals_note *totals_of(const struct metadata *metadata,
                                                         uint32_t executor)
{
    for (size_t i = 0; i < metadata->figures.executors.count; i++) {
        if (metadata->figures.executors.items[i].executor == executor)
            return &metadata->figures.executors.items[i];
    }
    return NULL;
}

bool is_false_executor(const struct metadata *metadata, uint32_t executor)
{
    const struct kymo_executor_totals_note *totals = totals_of(metadata, executor);

    return metadata->process.exit.had_agent && metadata->process.has_totals &&
           (totals == NULL || (totals->runs == 0 && totals->phase != KYMO_PHASE_RUNNING &&
                               totals->task != KYMO_LIKELY_LOOP));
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

        executor->is_hidden |=
            executor->runs == 0 && executor->run_ns == 0 && executor->current == NO_INDEX &&
            (!metadata->process.has_totals || is_false_executor(metadata, (uint32_t)i));
        /* Under the agent, a thread between runs may not be in a loop at all. */
        executor->between_runs_ns = 0;
    }
    for (size_t i = 0; i < profile->tasks.count; i++) {
        struct task *task = &profile->tasks.items[i];

        task->is_unused |= task->runs == 0 && task->run_ns == 0;
    }
    drop_hidden_passes(profile);
}

/*
 * Only the sampler knows of a loop's last handler, of a hang after a killed program's last event,
 * and of the stalls of a worker that waits for its turn unseen.
 */
static void add_last_stalls(struct profile *profile, const struct metadata *metadata)
{
    const stall_list *sampled = &metadata->sampled.stalls;

    for (size_t i = 0; i < sampled->count; i++) {
        const struct stall *stall = &sampled->items[i];
        const struct run *run = &stall->run;
        bool is_last_hang = run->is_open && metadata->process.ending == KYMO_ENDING_DEAD;
        bool may_block = executor_row(profile, metadata, run->executor)->may_block;

        if (!(is_last_hang || stall->is_unbilled || may_block) || stall->is_between_runs ||
            run->duration_ns <= profile->stall_ns || find_stall(&profile->stalls, run) != NULL)
            continue;
        node_row(profile, metadata, run->task);
        add_proven_stall(profile, *run);
    }
}

/* The sampler's groups cover all stalls, but only for its own threshold and with no range. */
static void add_groups(struct profile *profile, const struct stall_table *sampled)
{
    bool takes_groups =
        sampled->was_watched && sampled->threshold_ns == profile->stall_ns && !profile->is_filtered;
    uint64_t count = 0;

    for (size_t i = 0; takes_groups && i < sampled->groups.count; i++) {
        const struct stall_group *group = &sampled->groups.items[i];

        *LIST_ADD(profile->groups) =
            (struct stall_group){group->count, group->total_ns, stall_copy(&group->longest)};
        count += group->count;
    }
    profile->stall_count = later_of(profile->stall_count, count);
    for (size_t i = 0; i < profile->stalls.count; i++) {
        const struct stall *stall = &profile->stalls.items[i];

        if (!takes_groups || find_stall(&sampled->stalls, &stall->run) == NULL)
            *LIST_ADD(profile->groups) =
                (struct stall_group){1, stall->run.duration_ns, stall_copy(stall)};
    }
}

static bool is_loop_wait(const char *call)
{
    return strstr(call, "poll") != NULL || strstr(call, "select") != NULL ||
           strstr(call, "io_uring") != NULL;
}

/* A loop that has been left looks the same as one whose last handler never returned. */
static bool may_be_shutdown(const struct profile *profile, const struct metadata *metadata,
                            const struct stall *stall)
{
    const struct kymo_executor_totals_note *totals = totals_of(metadata, stall->run.executor);
    /* A main thread that has waited once may have hung in its first turn. */
    bool is_loop =
        stall->run.executor < profile->executors.count &&
        (!profile->executors.items[stall->run.executor].is_hidden ||
         (profile->fatal.happened && totals != NULL && totals->task == KYMO_POSSIBLE_LOOP));

    return stall->is_between_runs && stall->run.duration_ns > profile->stall_ns && is_loop &&
           (stall->cause == CAUSE_BLOCKED
                ? stall->call.text[0] != '\0' && !is_loop_wait(stall->call.text)
                : stall->cause == CAUSE_UNKNOWN ||
                      stall->cause_ns[CAUSE_COMPUTING] > profile->stall_ns ||
                      stall->cause == CAUSE_COMPUTING);
}

void apply_launch(struct profile *profile, const struct metadata *metadata)
{
    const struct stall_table *sampled = &metadata->sampled;

    add_last_stalls(profile, metadata);
    add_samples(profile, &sampled->stalls);
    add_groups(profile, sampled);
    profile->stack_problems = sampled->stack_problems;
    if (metadata->process.exit.had_agent)
        hide_false_loops(profile, metadata);
    for (size_t i = 0; i < sampled->stalls.count; i++) {
        if (may_be_shutdown(profile, metadata, &sampled->stalls.items[i]))
            *LIST_ADD(profile->uncounted) = stall_copy(&sampled->stalls.items[i]);
    }
    if (metadata->process.left_out.longest_stall_ns > profile->stall_ns && !profile->is_filtered)
        profile->left_out_stalls = metadata->process.left_out.stalls;
    profile->stall_count += profile->left_out_stalls;
}
