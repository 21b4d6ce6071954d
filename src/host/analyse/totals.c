#include "host/analyse/totals.h"

#include <inttypes.h>
#include <stdlib.h>

static void fill_row(struct task *task, const struct notes *notes, size_t node)
{
    const char *name = node < notes->node_names.count ? notes->node_names.items[node].text : NULL;
    char *number = format_text("node %zu", node);

    task->is_unused = name == NULL || node < KYMO_BUILT_IN_NODES;
    name_task(task, name != NULL ? name : number);
    free(number);
}

struct task *node_row(struct findings *findings, const struct notes *notes, uint32_t node)
{
    size_t first = findings->tasks.count;

    if (node >= first)
        LIST_EXTEND(findings->tasks, (size_t)node + 1);
    for (size_t i = first; i <= node; i++) {
        findings->tasks.items[i].id = i;
        findings->tasks.items[i].is_unused = true;
        /* The numbers that damage skips get a name only if they too are asked for. */
        if (i < KYMO_BUILT_IN_NODES || i < notes->node_names.count)
            fill_row(&findings->tasks.items[i], notes, i);
    }
    if (findings->tasks.items[node].name == NULL)
        fill_row(&findings->tasks.items[node], notes, node);
    return &findings->tasks.items[node];
}

struct executor *executor_row(struct findings *findings, const struct notes *notes, uint32_t index)
{
    for (size_t i = findings->executors.count; i <= index; i++) {
        struct noted_name name = i < notes->executor_names.count ? notes->executor_names.items[i]
                                                                 : (struct noted_name){0};

        *LIST_ADD(findings->executors) = (struct executor){
            .name =
                name.text != NULL ? format_text("%s", name.text) : format_text("executor %zu", i),
            .is_hidden = name.set == KYMO_SET_OF_SELF,
            .current = NO_INDEX,
        };
    }
    return &findings->executors.items[index];
}

void refresh_names(struct findings *findings, const struct notes *notes)
{
    for (uint32_t i = 0; i < notes->node_names.count; i++) {
        if (notes->node_names.items[i].text != NULL)
            name_task(node_row(findings, notes, i), notes->node_names.items[i].text);
    }
    for (uint32_t i = 0; i < notes->executor_names.count; i++) {
        const struct noted_name *name = &notes->executor_names.items[i];
        struct executor *executor = executor_row(findings, notes, i);

        if (name->text != NULL) {
            free(executor->name);
            executor->name = format_text("%s", name->text);
            executor->is_hidden = name->set == KYMO_SET_OF_SELF;
        }
    }
}

static void add_to_node(struct findings *findings, const struct recording *recording,
                        const struct node_totals *totals)
{
    struct task *task = node_row(findings, &recording->notes, totals->node);
    uint64_t run_ns = ticks_to_ns(recording, totals->run_ticks);
    uint64_t max_run_ns = ticks_to_ns(recording, totals->max_run_ticks);
    uint64_t max_wake_ns = ticks_to_ns(recording, totals->wakes.max_ticks);

    task->is_unused = totals->node == KYMO_NODE_SELF;
    task->runs += totals->runs;
    task->run_ns += run_ns;
    if (max_run_ns > task->max_run_ns) {
        task->max_run_ns = max_run_ns;
        task->max_run_end_ns = totals->max_run_end_ns;
    }
    task->wakes += totals->wakes.wakes;
    task->wake_delay_ns += ticks_to_ns(recording, totals->wakes.ticks);
    if (max_wake_ns > task->max_wake_delay_ns)
        task->max_wake_delay_ns = max_wake_ns;
    if (totals->node == KYMO_NODE_SELF)
        findings->self_ns += run_ns;
    if (totals->node == KYMO_NODE_UNNAMED)
        executor_row(findings, &recording->notes, totals->executor)->unnamed_ns += run_ns;
}

static void apply_open_run(struct findings *findings, const struct recording *recording,
                           const struct executor_totals *totals, uint64_t last_end_ns)
{
    struct executor *executor = &findings->executors.items[totals->executor];
    uint64_t end_ns = recording->notes.end_ns;
    uint64_t run_ns = ticks_to_ns(recording, totals->open_ticks);
    uint64_t start_ns =
        earlier_by(end_ns, ticks_to_ns(recording, totals->open_ticks + totals->preempted_ticks));

    node_row(findings, &recording->notes, totals->node);
    if (!totals->has_ended)
        add_to_node(findings, recording,
                    &(struct node_totals){totals->executor,
                                          totals->node,
                                          1,
                                          totals->open_ticks,
                                          totals->open_ticks,
                                          end_ns,
                                          {0}});
    executor->runs++;
    executor->current = totals->node;
    executor->running_ns = run_ns;
    executor->running_until_ns = end_ns;
    if (executor->is_hidden)
        return;
    executor->default_stalls += run_ns > DEFAULT_STALL_NS;
    /* Its end may be in the ring, but not yet in the totals. Then the events have counted it. */
    if (run_ns > findings->stall_ns && !totals->has_ended && last_end_ns <= start_ns + run_ns / 2)
        add_stall(findings, (struct stall){totals->node, totals->executor, start_ns, end_ns, run_ns,
                                           totals->task, true});
}

static uint64_t open_in(const struct executor_totals *totals, enum kymo_phase phase)
{
    return totals->phase == phase ? totals->open_ticks : 0;
}

static void apply_executor(struct findings *findings, const struct recording *recording,
                           const struct executor_totals *totals, uint64_t last_end_ns)
{
    struct executor *executor = executor_row(findings, &recording->notes, totals->executor);
    uint64_t between_runs = open_in(totals, KYMO_PHASE_BETWEEN_RUNS);

    *executor = (struct executor){
        .name = executor->name,
        .is_hidden = executor->is_hidden,
        .counts_passes = true,
        .idle_ns = ticks_to_ns(recording, totals->idle_ticks + open_in(totals, KYMO_PHASE_IDLE)),
        .run_ns = ticks_to_ns(recording, totals->run_ticks + open_in(totals, KYMO_PHASE_RUNNING)),
        .interrupt_ns = ticks_to_ns(recording, totals->interrupt_ticks + totals->preempted_ticks),
        .overhead_ns = ticks_to_ns(recording, totals->overhead_ticks + between_runs),
        .runs = totals->runs,
        .passes = totals->passes,
        .default_stalls = executor->is_hidden ? 0 : totals->stalls,
        .between_runs_ns = ticks_to_ns(recording, between_runs),
        .current = NO_INDEX,
    };
    if (totals->phase == KYMO_PHASE_RUNNING)
        apply_open_run(findings, recording, totals, last_end_ns);
}

static void add_remembered_stalls(struct findings *findings, const struct recording *recording,
                                  const struct remembered_runs *runs)
{
    for (size_t i = 0; i < runs->list.count; i++) {
        struct stall run = dated_run(recording, &runs->list.items[i].run);

        if (runs->list.items[i].is_in_events || run.duration_ns <= findings->stall_ns)
            continue;
        node_row(findings, &recording->notes, run.task);
        executor_row(findings, &recording->notes, run.executor);
        add_stall(findings, run);
    }
}

static uint64_t floor_of_long_runs(const struct recording *recording)
{
    return ticks_to_ns(recording, recording->notes.figures.holdups[KYMO_LONG_RUNS].floor_ticks);
}

static void warn_of_missing_stalls(const struct recording *recording,
                                   struct diagnostics *diagnostics)
{
    warn_user(diagnostics,
              "stalls shorter than %s are known only where their events remain, so there may "
              "have been more",
              duration_text(floor_of_long_runs(recording)).text);
}

/* Returns how many runs the events had. */
static uint64_t forget_events(struct findings *findings)
{
    uint64_t runs = 0;

    for (size_t i = 0; i < findings->tasks.count; i++) {
        struct task *task = &findings->tasks.items[i];

        runs += task->runs;
        task->runs = task->run_ns = task->max_run_ns = task->max_run_end_ns = 0;
    }
    return runs;
}

static void apply_histograms(struct findings *findings, const struct notes *notes)
{
    for (size_t i = 0; i < findings->tasks.count; i++) {
        free(findings->tasks.items[i].histograms);
        findings->tasks.items[i].histograms = NULL;
    }
    findings->histograms_wanted = 0;
    for (uint32_t node = 0; node < notes->figures.histograms.count; node++) {
        const struct kymo_node_histograms *noted = notes->figures.histograms.items[node];

        if (noted != NULL)
            node_row(findings, notes, node)->histograms =
                memcpy(allocate(1, sizeof *noted), noted, sizeof *noted);
    }
}

void apply_totals(struct findings *findings, const struct recording *recording,
                  const struct remembered_runs *runs, const uint64_t *last_end_ns,
                  struct diagnostics *diagnostics)
{
    const struct noted_figures *figures = &recording->notes.figures;
    size_t seen_executors = findings->executors.count;
    uint64_t runs_in_events = forget_events(findings);
    uint64_t runs_in_totals = 0;
    uint64_t default_stalls = 0;

    for (size_t i = 0; i < figures->executors.count; i++) {
        const struct executor_totals *totals = &figures->executors.items[i];

        apply_executor(findings, recording, totals,
                       totals->executor < seen_executors ? last_end_ns[totals->executor] : 0);
        default_stalls += findings->executors.items[totals->executor].default_stalls;
    }
    for (size_t i = 0; i < figures->nodes.count; i++) {
        const struct node_totals *totals = &figures->nodes.items[i];

        runs_in_totals += totals->node != KYMO_NODE_SELF ? totals->runs : 0;
        add_to_node(findings, recording, totals);
    }
    /* Firmware seldom keeps histograms, but events that have every run give the same. */
    if (!is_firmware(recording) || figures->histograms.count != 0 ||
        runs_in_events < runs_in_totals)
        apply_histograms(findings, &recording->notes);
    add_remembered_stalls(findings, recording, runs);
    if (findings->stall_ns >= floor_of_long_runs(recording) || runs_in_events >= runs_in_totals)
        return;
    if (findings->stall_ns == DEFAULT_STALL_NS)
        findings->stall_count = later_of(default_stalls, findings->stall_count);
    else
        warn_of_missing_stalls(recording, diagnostics);
}

void apply_totals_to_cut(struct findings *findings, const struct recording *recording,
                         const struct remembered_runs *runs, struct diagnostics *diagnostics)
{
    const struct noted_figures *figures = &recording->notes.figures;

    for (size_t i = 0; i < figures->nodes.count; i++) {
        if (figures->nodes.items[i].node == KYMO_NODE_SELF)
            findings->self_ns += ticks_to_ns(recording, figures->nodes.items[i].run_ticks);
    }
    add_remembered_stalls(findings, recording, runs);
    if (findings->stall_ns < floor_of_long_runs(recording) &&
        (findings->lost_in_range != 0 || findings->has_unrecorded_runs))
        warn_of_missing_stalls(recording, diagnostics);
}
