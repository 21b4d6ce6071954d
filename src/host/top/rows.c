/* Chooses and orders the rows of kymo top. */
#include "host/top/page.h"

#include <stdlib.h>
#include <string.h>

/* With fewer runs than this, the number of runs for each pass means little. */
#define STORM_RUNS 100u
#define STORM_RUNS_PER_PASS 10u

static int in_task_order(const void *left, const void *right, void *context)
{
    const struct task_row *a = left;
    const struct task_row *b = right;
    enum task_order order = *(const enum task_order *)context;
    /* Adding one wraps UINT64_MAX to 0, so rows with no value sort last. */
    int result = order == BY_NAME ? strcmp(a->task->name, b->task->name)
                                  : RISING(b->values[order] + 1, a->values[order] + 1);

    if (result == 0)
        result = RISING(b->task->run_ns, a->task->run_ns);
    return result != 0 ? result : RISING(a->task, b->task);
}

static void list_tasks(struct top_rows *rows, const struct profile *profile)
{
    static const struct kymo_node_histograms none;

    for (size_t i = 0; i < profile->tasks.count; i++) {
        const struct task *task = &profile->tasks.items[i];
        const struct kymo_node_histograms *counts =
            task->histograms != NULL ? task->histograms : &none;

        if (task->is_idle ||
            (task->is_unused && (task->id < KYMO_BUILT_IN_NODES || task->runs == 0)))
            continue;
        *LIST_ADD(rows->tasks) = (struct task_row){
            task,
            {
                [BY_SHARE] = task->run_ns,
                [BY_RUNS] = task->runs,
                [BY_P50] = percentile_ns(counts->run_lengths, 50, task->max_run_ns),
                [BY_P99] = percentile_ns(counts->run_lengths, 99, task->max_run_ns),
                [BY_LONGEST] = task->max_run_ns != 0 ? task->max_run_ns : UINT64_MAX,
                [BY_WAKE] = percentile_ns(counts->wake_delays, 99, task->max_wake_delay_ns),
            }};
    }
    if (rows->tasks.count != 0)
        qsort_r(rows->tasks.items, rows->tasks.count, sizeof *rows->tasks.items, in_task_order,
                &rows->order);
}

/* A pass or a wake delay that is mostly one stall would only repeat that stall's row. */
static bool repeats_a_stall(const struct profile *profile, const struct delay *delay)
{
    for (size_t i = 0; i < profile->recent_stalls.count; i++) {
        const struct run *stall = &profile->recent_stalls.items[i].run;

        if (stall->executor == delay->executor &&
            stall->start_ns + stall->duration_ns / 2 - delay->start_ns < delay->duration_ns &&
            delay->duration_ns <= stall->duration_ns + profile->stall_ns)
            return true;
    }
    return false;
}

static void list_delays(struct top_rows *rows, const struct delays *delays, const char *kind)
{
    for (size_t i = 0; i < delays->list.count; i++) {
        const struct delay *delay = &delays->list.items[i];
        const struct task_share *share = &delay->shares[0];
        uint32_t task = delay->task == NO_INDEX && share->run_ns != 0 ? share->task : delay->task;

        if (!repeats_a_stall(&rows->figures->profile, delay))
            *LIST_ADD(rows->delays) = (struct delay_row){kind,
                                                         task,
                                                         delay->executor,
                                                         delay->duration_ns,
                                                         delay->start_ns + delay->duration_ns,
                                                         delay->is_open,
                                                         NULL};
    }
}

static int latest_delay_first(const void *left, const void *right)
{
    const struct delay_row *a = left;
    const struct delay_row *b = right;

    if (a->is_open != b->is_open)
        return RISING(b->is_open, a->is_open);
    return a->is_open ? RISING(b->duration_ns, a->duration_ns) : RISING(b->end_ns, a->end_ns);
}

static void add_cause_rows(struct top_rows *rows)
{
    struct delay_row *delays = rows->delays.items;
    size_t count = rows->delays.count;

    memset(&rows->delays, 0, sizeof rows->delays);
    for (size_t i = 0; i < count; i++) {
        *LIST_ADD(rows->delays) = delays[i];
        if (delays[i].stall != NULL)
            LIST_ADD(rows->delays)->stall = delays[i].stall;
    }
    free(delays);
}

static void list_delay_rows(struct top_rows *rows, const struct profile *profile)
{
    for (size_t i = 0; i < profile->recent_stalls.count; i++) {
        const struct run *stall = &profile->recent_stalls.items[i].run;

        *LIST_ADD(rows->delays) =
            (struct delay_row){"stall",
                               stall->task,
                               stall->executor,
                               stall->duration_ns,
                               stall->start_ns + stall->duration_ns,
                               stall->is_open,
                               profile->recent_stalls.items[i].cause != CAUSE_UNKNOWN
                                   ? &profile->recent_stalls.items[i]
                                   : NULL};
    }
    list_delays(rows, &profile->long_passes, "long pass");
    list_delays(rows, &profile->long_wakes, "wake delay");
    sort_items(rows->delays.items, rows->delays.count, sizeof *rows->delays.items,
               latest_delay_first);
    add_cause_rows(rows);
}

static void add_notice(struct top_rows *rows, char *text)
{
    *LIST_ADD(rows->notices) = text;
}

/* Finds the task that must have most of the executor's runs, whatever ran on the others. */
static const struct task *find_main_runner(const struct top_rows *rows,
                                           const struct executor *executor)
{
    uint64_t elsewhere = 0;

    for (size_t i = 0; i < rows->executors.count; i++)
        elsewhere += rows->executors.items[i] != executor ? rows->executors.items[i]->runs : 0;
    for (size_t i = 0; i < rows->tasks.count; i++) {
        if (rows->tasks.items[i].task->runs > elsewhere + executor->runs / 2)
            return rows->tasks.items[i].task;
    }
    return NULL;
}

/* A pass that began before the window and is still open is not in `passes`, so count it here. */
static uint64_t passes_of(const struct profile *profile, const struct executor *executor)
{
    for (size_t i = 0; executor->passes == 0 && i < profile->long_passes.list.count; i++) {
        const struct delay *pass = &profile->long_passes.list.items[i];

        if (pass->is_open && &profile->executors.items[pass->executor] == executor)
            return 1;
    }
    return executor->passes;
}

static void list_storms(struct top_rows *rows)
{
    for (size_t i = 0; i < rows->executors.count; i++) {
        const struct executor *executor = rows->executors.items[i];
        uint64_t passes = passes_of(&rows->figures->profile, executor);

        if (passes == 0 || executor->runs < STORM_RUNS ||
            executor->runs / passes < STORM_RUNS_PER_PASS)
            continue;

        const struct task *task = find_main_runner(rows, executor);

        add_notice(rows, format_text("Wake storm? %s runs a pass on %s%s%s",
                                     count_text(executor->runs / passes).text, executor->name,
                                     task != NULL ? ", most of them by " : "",
                                     task != NULL ? task->name : ""));
    }
}

static void list_unended(struct top_rows *rows, const struct profile *profile)
{
    for (size_t i = 0; i < profile->executors.count; i++) {
        const struct executor *executor = &profile->executors.items[i];

        if (may_have_hung(profile, i))
            add_notice(rows, format_text("Hung? A run of %s was not seen to end, after at least %s",
                                         profile->tasks.items[executor->current].name,
                                         brief_duration(executor->running_ns).text));
    }
}

static void list_warnings(struct top_rows *rows, const struct diagnostics *diagnostics)
{
    for (size_t i = 0; i < diagnostics->warnings.count; i++) {
        char *text = warning_text(&diagnostics->warnings.items[i]);

        add_notice(rows, format_text("Warning: %s", text));
        free(text);
    }
}

void top_rows_init(struct top_rows *rows, const struct top_figures *figures,
                   const struct diagnostics *lasting, enum task_order order)
{
    const struct profile *profile = &figures->profile;

    *rows = (struct top_rows){.figures = figures, .order = order};
    for (size_t i = 0; i < profile->executors.count; i++) {
        const struct executor *executor = &profile->executors.items[i];

        if (executor->is_hidden)
            continue;
        *LIST_ADD(rows->executors) = executor;
        if (window_of(executor) > rows->length_ns)
            rows->length_ns = window_of(executor);
    }
    for (size_t i = 0; i < figures->profile.process.fibers.groups.count; i++)
        *LIST_ADD(rows->groups) = &figures->profile.process.fibers.groups.items[i];
    list_tasks(rows, profile);
    list_delay_rows(rows, profile);
    if (figures->lost_events != 0)
        add_notice(rows, format_text("Warning: %s event%s lost so far, so some time is missing",
                                     count_text(figures->lost_events).text,
                                     plural(figures->lost_events)));
    list_unended(rows, profile);
    list_warnings(rows, &figures->diagnostics);
    list_warnings(rows, lasting);
    list_storms(rows);
}

static int busiest_executor_first(const void *left, const void *right)
{
    const struct executor *a = *(const struct executor *const *)left;
    const struct executor *b = *(const struct executor *const *)right;
    uint64_t a_ns = a->run_ns + a->interrupt_ns + a->overhead_ns;
    uint64_t b_ns = b->run_ns + b->interrupt_ns + b->overhead_ns;

    return a_ns != b_ns ? RISING(b_ns, a_ns) : RISING(a, b);
}

void put_busiest_executors_first(struct top_rows *rows)
{
    sort_items(rows->executors.items, rows->executors.count, sizeof *rows->executors.items,
               busiest_executor_first);
}

static int fullest_group_first(const void *left, const void *right)
{
    const struct kymo_group_snapshot *a = *(const struct kymo_group_snapshot *const *)left;
    const struct kymo_group_snapshot *b = *(const struct kymo_group_snapshot *const *)right;

    if (a->ready != b->ready)
        return RISING(b->ready, a->ready);
    return a->members != b->members ? RISING(b->members, a->members) : RISING(a, b);
}

void put_fullest_groups_first(struct top_rows *rows)
{
    sort_items(rows->groups.items, rows->groups.count, sizeof *rows->groups.items,
               fullest_group_first);
}

void top_rows_free(struct top_rows *rows)
{
    for (size_t i = 0; i < rows->notices.count; i++)
        free(rows->notices.items[i]);
    free(rows->notices.items);
    free(rows->executors.items);
    free(rows->groups.items);
    free(rows->tasks.items);
    free(rows->delays.items);
}
