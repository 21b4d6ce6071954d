/* Applies the recorder's totals, which cover more than the events that are left. */
#include "host/profile/totals.h"

#include <inttypes.h>
#include <stdlib.h>

static void fill_row(struct task *task, const struct metadata *metadata, size_t node)
{
    const char *name =
        node < metadata->node_names.count ? metadata->node_names.items[node].text : NULL;
    char *number = format_text("node %zu", node);

    task->is_unused = name == NULL || node < KYMO_BUILT_IN_NODES;
    name_task(task, name != NULL ? name : number);
    free(number);
}

struct task *node_row(struct profile *profile, const struct metadata *metadata, uint32_t node)
{
    size_t first = profile->tasks.count;

    if (node >= first)
        LIST_EXTEND(profile->tasks, (size_t)node + 1);
    for (size_t i = first; i <= node; i++) {
        profile->tasks.items[i].id = i;
        profile->tasks.items[i].is_unused = true;
        /* Damaged input can skip many node numbers. Those get a name only when they are used. */
        if (i < KYMO_BUILT_IN_NODES || i < metadata->node_names.count)
            fill_row(&profile->tasks.items[i], metadata, i);
    }
    if (profile->tasks.items[node].name == NULL)
        fill_row(&profile->tasks.items[node], metadata, node);
    return &profile->tasks.items[node];
}

struct executor *executor_row(struct profile *profile, const struct metadata *metadata,
                              uint32_t index)
{
    for (size_t i = profile->executors.count; i <= index; i++) {
        struct scoped_name name = i < metadata->executor_names.count
                                      ? metadata->executor_names.items[i]
                                      : (struct scoped_name){0};

        *LIST_ADD(profile->executors) = (struct executor){
            .name =
                name.text != NULL ? format_text("%s", name.text) : format_text("executor %zu", i),
            .is_hidden = name.set == KYMO_SET_OF_SELF,
            .may_block = kymo_may_block(name.set),
            .current = NO_INDEX,
        };
    }
    return &profile->executors.items[index];
}

void refresh_names(struct profile *profile, const struct metadata *metadata)
{
    for (uint32_t i = 0; i < metadata->node_names.count; i++) {
        if (metadata->node_names.items[i].text != NULL)
            name_task(node_row(profile, metadata, i), metadata->node_names.items[i].text);
    }
    for (uint32_t i = 0; i < metadata->executor_names.count; i++) {
        const struct scoped_name *name = &metadata->executor_names.items[i];
        struct executor *executor = executor_row(profile, metadata, i);

        if (name->text != NULL) {
            free(executor->name);
            executor->name = format_text("%s", name->text);
            executor->is_hidden = name->set == KYMO_SET_OF_SELF;
            executor->may_block = kymo_may_block(name->set);
        }
    }
}

static void add_to_node(struct profile *profile, const struct recording *recording,
                        const struct kymo_node_totals_note *totals)
{
    struct task *task = node_row(profile, &recording->metadata, totals->node);
    uint64_t run_ns = ticks_to_ns(recording, totals->run_ticks);
    uint64_t max_run_ns = ticks_to_ns(recording, totals->max_run_ticks);
    uint64_t max_wake_ns = ticks_to_ns(recording, totals->max_wake_ticks);

    task->is_unused = totals->node == KYMO_NODE_SELF;
    task->runs += totals->runs;
    task->run_ns += run_ns;
    if (max_run_ns > task->max_run_ns) {
        task->max_run_ns = max_run_ns;
        task->max_run_end_ns = totals->max_run_end_ns;
    }
    task->wakes += totals->wakes;
    task->wake_delay_ns += ticks_to_ns(recording, totals->wake_ticks);
    if (max_wake_ns > task->max_wake_delay_ns)
        task->max_wake_delay_ns = max_wake_ns;
    if (totals->node == KYMO_NODE_SELF)
        profile->self_ns += run_ns;
    if (task->is_idle) {
        struct executor *executor = executor_row(profile, &recording->metadata, totals->executor);

        executor->idle_ns += run_ns;
        executor->run_ns = earlier_by(executor->run_ns, run_ns);
    }
    if (totals->node == KYMO_NODE_UNNAMED)
        executor_row(profile, &recording->metadata, totals->executor)->unnamed_ns += run_ns;
}

static void add_ended_runs(struct profile *profile, const struct recording *recording,
                           const struct kymo_node_totals_note *totals)
{
    struct ended_runs *ended = &profile->tasks.items[totals->node].ended;
    uint64_t run_ns = ticks_to_ns(recording, totals->run_ticks);

    ended->count += totals->runs;
    ended->ns += run_ns;
    ended->max_ns = later_of(ended->max_ns, ticks_to_ns(recording, totals->max_run_ticks));
    if (totals->node == KYMO_NODE_UNNAMED)
        profile->executors.items[totals->executor].ended_unnamed_ns += run_ns;
}

static void apply_open_run(struct profile *profile, const struct recording *recording,
                           const struct kymo_executor_totals_note *totals, uint64_t last_end_ns)
{
    struct executor *executor = &profile->executors.items[totals->executor];
    uint64_t end_ns = recording->metadata.process.end_ns;
    uint64_t run_ns = ticks_to_ns(recording, totals->open_ticks);
    uint64_t start_ns =
        earlier_by(end_ns, ticks_to_ns(recording, totals->open_ticks + totals->preempted_ticks));

    node_row(profile, &recording->metadata, totals->node);
    if (!totals->has_ended)
        add_to_node(profile, recording,
                    &(struct kymo_node_totals_note){.executor = totals->executor,
                                                    .node = totals->node,
                                                    .runs = 1,
                                                    .run_ticks = totals->open_ticks,
                                                    .max_run_ticks = totals->open_ticks,
                                                    .max_run_end_ns = end_ns});
    if (profile->tasks.items[totals->node].is_idle)
        return;
    executor->runs++;
    executor->current = totals->node;
    executor->running_ns = run_ns;
    executor->running_until_ns = end_ns;
    if (executor->is_hidden)
        return;
    /* If the run's end is in the ring but not yet in the totals, the events have counted it. */
    if (run_ns > profile->stall_ns && !totals->has_ended && last_end_ns <= start_ns + run_ns / 2)
        add_stall(profile, (struct run){totals->node, totals->executor, start_ns, end_ns, run_ns,
                                        totals->task, true});
}

static uint64_t open_in(const struct kymo_executor_totals_note *totals, enum kymo_phase phase)
{
    return totals->phase == phase ? totals->open_ticks : 0;
}

static void apply_executor(struct profile *profile, const struct recording *recording,
                           const struct kymo_executor_totals_note *totals, uint64_t last_end_ns)
{
    struct executor *executor = executor_row(profile, &recording->metadata, totals->executor);
    uint64_t between_runs = open_in(totals, KYMO_PHASE_BETWEEN_RUNS);

    *executor = (struct executor){
        .name = executor->name,
        .is_hidden = executor->is_hidden,
        .may_block = executor->may_block,
        .counts_passes = true,
        .idle_ns = ticks_to_ns(recording, totals->idle_ticks + open_in(totals, KYMO_PHASE_IDLE)),
        .run_ns = ticks_to_ns(recording, totals->run_ticks + open_in(totals, KYMO_PHASE_RUNNING)),
        .interrupt_ns = ticks_to_ns(recording, totals->interrupt_ticks + totals->preempted_ticks),
        .overhead_ns = ticks_to_ns(recording, totals->overhead_ticks + between_runs),
        .runs = totals->runs,
        .passes = totals->passes,
        .ended_runs = totals->runs,
        .ended_stalls = totals->stalls,
        .between_runs_ns = ticks_to_ns(recording, between_runs),
        .current = NO_INDEX,
    };
    if (totals->phase == KYMO_PHASE_RUNNING)
        apply_open_run(profile, recording, totals, last_end_ns);
}

static void add_longest_runs(struct profile *profile, const struct recording *recording,
                             const struct longest_runs *runs)
{
    for (size_t i = 0; i < runs->list.count; i++) {
        struct run run = dated_run(recording, &runs->list.items[i].run);

        if (runs->list.items[i].is_in_events || run.duration_ns <= profile->stall_ns)
            continue;
        node_row(profile, &recording->metadata, run.task);
        executor_row(profile, &recording->metadata, run.executor);
        add_stall(profile, run);
    }
}

static uint64_t floor_of_long_runs(const struct recording *recording)
{
    return ticks_to_ns(recording, recording->metadata.figures.holdups[KYMO_LONG_RUNS].floor_ticks);
}

static void warn_of_missing_stalls(struct profile *profile, const struct recording *recording,
                                   struct diagnostics *diagnostics)
{
    profile->may_lack_stalls = true;
    warn_user(diagnostics,
              "stalls shorter than %s are known only where their events remain, so there may "
              "have been more",
              duration_text(floor_of_long_runs(recording)).text);
}

/* Clears the task figures that came from events, and returns how many runs those had. */
static uint64_t forget_events(struct profile *profile)
{
    uint64_t runs = 0;

    for (size_t i = 0; i < profile->tasks.count; i++) {
        struct task *task = &profile->tasks.items[i];

        runs += task->runs;
        task->runs = task->run_ns = task->max_run_ns = task->max_run_end_ns = 0;
    }
    return runs;
}

static void apply_histograms(struct profile *profile, const struct metadata *metadata)
{
    for (size_t i = 0; i < profile->tasks.count; i++) {
        free(profile->tasks.items[i].histograms);
        profile->tasks.items[i].histograms = NULL;
    }
    profile->histograms_wanted = 0;
    for (uint32_t node = 0; node < metadata->figures.histograms.count; node++) {
        const struct kymo_node_histograms *noted = metadata->figures.histograms.items[node];

        if (noted != NULL)
            node_row(profile, metadata, node)->histograms =
                memcpy(allocate(1, sizeof *noted), noted, sizeof *noted);
    }
}

void apply_totals(struct profile *profile, const struct recording *recording,
                  const struct longest_runs *runs, const uint64_t *last_end_ns,
                  struct diagnostics *diagnostics)
{
    const struct recorded_figures *figures = &recording->metadata.figures;
    size_t seen_executors = profile->executors.count;
    uint64_t runs_in_events = forget_events(profile);
    uint64_t runs_in_totals = 0;
    uint64_t default_stalls = 0;
    bool has_idle_task = false;

    for (size_t i = 0; i < figures->executors.count; i++) {
        const struct kymo_executor_totals_note *totals = &figures->executors.items[i];

        apply_executor(profile, recording, totals,
                       totals->executor < seen_executors ? last_end_ns[totals->executor] : 0);

        const struct executor *executor = &profile->executors.items[totals->executor];

        if (!executor->is_hidden)
            default_stalls +=
                totals->stalls + (executor->running_ns > DEFAULT_STALL_NS && !executor->may_block);
    }
    for (size_t i = 0; i < figures->nodes.count; i++) {
        const struct kymo_node_totals_note *totals = &figures->nodes.items[i];

        runs_in_totals += totals->node != KYMO_NODE_SELF ? totals->runs : 0;
        add_to_node(profile, recording, totals);
        add_ended_runs(profile, recording, totals);
        has_idle_task |= profile->tasks.items[totals->node].is_idle && totals->runs != 0;
    }
    /* Firmware seldom keeps histograms, but events that have every run give the same. */
    if (!is_firmware(recording) || figures->histograms.count != 0 ||
        runs_in_events < runs_in_totals)
        apply_histograms(profile, &recording->metadata);
    add_longest_runs(profile, recording, runs);
    if (profile->stall_ns >= floor_of_long_runs(recording) || runs_in_events >= runs_in_totals)
        return;
    /* The target's count includes the runs of a task that only its name shows to be idle. */
    if (profile->stall_ns == DEFAULT_STALL_NS && !has_idle_task)
        profile->stall_count = later_of(default_stalls, profile->stall_count);
    else
        warn_of_missing_stalls(profile, recording, diagnostics);
}

void apply_totals_to_range(struct profile *profile, const struct recording *recording,
                           const struct longest_runs *runs, struct diagnostics *diagnostics)
{
    const struct recorded_figures *figures = &recording->metadata.figures;

    for (size_t i = 0; i < figures->nodes.count; i++) {
        if (figures->nodes.items[i].node == KYMO_NODE_SELF)
            profile->self_ns += ticks_to_ns(recording, figures->nodes.items[i].run_ticks);
    }
    add_longest_runs(profile, recording, runs);
    if (profile->stall_ns < floor_of_long_runs(recording) &&
        (profile->lost_in_range != 0 || profile->has_unrecorded_runs))
        warn_of_missing_stalls(profile, recording, diagnostics);
}

static const char *const meanings[KYMO_SHORTFALL_KINDS] = {
    [KYMO_SHORT_OF_EXECUTORS] =
        "an executor could not be opened, and \"(other)\" has its runs once they end, "
        "but not a hang, its idle time or its delays; raise max_executors",
    [KYMO_SHORT_OF_NODES] =
        "a node could not be opened, and \"(other)\" has its time; raise max_nodes",
    [KYMO_SHORT_OF_TASKS] = "a task could not be adopted, and \"(other)\" has its time; "
                            "call kymo_on_task_end, or raise max_tasks",
    [KYMO_SHORT_OF_CELLS] = "a node had no room for totals on one more executor, and "
                            "\"(other)\" has that time; raise max_nodes",
    [KYMO_SHORT_OF_MODULES] = "loaded modules could not be noted, so some addresses have no name",
    [KYMO_SHORT_OF_NESTING] = "runs and interrupts nested too deeply to be taken out of each other",
    [KYMO_UNPAIRED_HOOKS] = "kymo_on_run_begin and kymo_on_run_end did not pair "
                            "up, so some time may be billed to the wrong node",
    [KYMO_UNREADABLE_TOTALS] = "totals changed too fast to be copied, and are missing",
    [KYMO_SHORT_OF_NAMES] = "there was no room for the name of a set or an executor, and "
                            "its time is missing; raise max_nodes",
    [KYMO_UNFINISHED_INTERRUPTS] =
        "kymo_on_interrupt_entry had no exit, so that time stays in what was interrupted",
};

/* Firmware has other settings, and no shared executor for those past the limit. */
static const char *const on_firmware[KYMO_SHORTFALL_KINDS] = {
    [KYMO_SHORT_OF_EXECUTORS] =
        "an executor could not be opened, so its runs are billed to whatever "
        "they preempted; raise KYMO_MAX_EXECUTORS or KYMO_NAME_BYTES",
    [KYMO_SHORT_OF_NODES] = "a node could not be opened, and \"(other)\" has its time; raise "
                            "KYMO_MAX_NODES or KYMO_NAME_BYTES",
    [KYMO_SHORT_OF_TASKS] = "a task could not be adopted, and \"(other)\" has its time; call "
                            "kymo_on_task_end, or raise KYMO_MAX_TASKS",
    [KYMO_SHORT_OF_CELLS] =
        "a node had no room for totals on one more executor, and \"(other)\" has "
        "that time; raise KYMO_MAX_CELLS",
    [KYMO_SHORT_OF_NAMES] = "there was no room for a set or an executor, so its runs are billed to "
                            "whatever they preempted; raise KYMO_NAME_BYTES or KYMO_MAX_EXECUTORS",
};

/* The agent has no settings. */
static const char *const in_agent[KYMO_SHORTFALL_KINDS] = {
    [KYMO_SHORT_OF_EXECUTORS] =
        "more threads waited than the agent can follow, so some loops were not watched",
    [KYMO_SHORT_OF_NODES] =
        "the agent had no room for one more name of a task, and \"(other)\" has its time",
    [KYMO_SHORT_OF_TASKS] = "the agent had no room for one more task, and \"(other)\" has its time",
    [KYMO_SHORT_OF_CELLS] =
        "the agent had no room for the totals of a task, and \"(other)\" has that time",
    [KYMO_SHORT_OF_NAMES] = "the agent had no room for the name of a loop, and its time is missing",
};

void warn_of_limits_hit(const struct recording *recording, struct diagnostics *diagnostics)
{
    const struct metadata *metadata = &recording->metadata;
    const char *const *other = is_firmware(recording)             ? on_firmware
                               : metadata->process.exit.had_agent ? in_agent
                                                                  : NULL;

    for (size_t kind = 0; kind < KYMO_SHORTFALL_KINDS; kind++) {
        if (metadata->process.limits_hit[kind] != 0)
            warn_user(diagnostics, "%" PRIu64 " time%s %s", metadata->process.limits_hit[kind],
                      plural(metadata->process.limits_hit[kind]),
                      other != NULL && other[kind] != NULL ? other[kind] : meanings[kind]);
    }
}
