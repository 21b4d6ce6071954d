/* Counters take only runs that have ended, since an open run may yet be adopted by another node. */
#include "host/export/metrics/metrics.h"

#include "host/export/words.h"

#include <stdlib.h>
#include <string.h>

#define OTHER "(other)"

const uint64_t metric_bounds_ns[METRIC_BOUNDS] = {
    1u << 14, 1u << 17, 1u << 20, 1u << 23, 3u << 24, 1u << 28, 1u << 30, UINT64_C(1) << 33,
};

char *label_value(const char *text)
{
    /* At worst a byte becomes \\xNN. */
    char *value = allocate(5 * strlen(text) + 1, 1);
    char *lines = format_text("%s", text);
    char *out = value;

    trim_trailing_blanks(lines);
    /* The format has an escape for a line's end, but none for other control characters. */
    for (char *rest = lines; rest != NULL;) {
        char *line = printable_text(strsep(&rest, "\n"));

        for (const char *at = line; *at != '\0'; *out++ = *at++) {
            if (*at == '\\' || *at == '"')
                *out++ = '\\';
        }
        out = stpcpy(out, rest != NULL ? "\\n" : "");
        free(line);
    }
    free(lines);
    return value;
}

static void raise_to(uint64_t *figure, uint64_t least)
{
    *figure = least > *figure ? least : *figure;
}

static struct metric_row *find_row(const metric_rows *rows, const char *label)
{
    for (size_t i = 0; i < rows->count; i++) {
        if (strcmp(rows->items[i].label, label) == 0)
            return &rows->items[i];
    }
    return NULL;
}

/*
 * Names come in the order in which the program opened them, and the first `most` get rows. Unlike
 * the busiest, those are the same ones in every scrape, and for every run of the command.
 */
static struct metric_row *row_for(metric_rows *rows, const char *name, size_t most)
{
    char *label = label_value(name);
    struct metric_row *row = find_row(rows, label);
    struct metric_row *other = find_row(rows, OTHER);
    bool is_full = rows->count - (other != NULL) == most;

    if (row == NULL && is_full)
        row = other;
    if (row == NULL) {
        row = LIST_ADD(*rows);
        row->label = format_text("%s", is_full ? OTHER : label);
    }
    free(label);
    return row;
}

static void add_buckets(uint64_t *sums, const uint64_t counts[KYMO_HISTOGRAM_BUCKETS])
{
    for (unsigned bucket = 0, bound = 0; bucket < KYMO_HISTOGRAM_BUCKETS; bucket++) {
        bound += bound < METRIC_BOUNDS && kymo_bucket_start_ns(bucket) >= metric_bounds_ns[bound];
        sums[bound] += counts[bucket];
    }
}

static void add_tasks(metric_rows *rows, const struct profile *profile)
{
    for (size_t node = 0; node < profile->tasks.count; node++) {
        const struct task *task = &profile->tasks.items[node];

        if (node == KYMO_NODE_SELF)
            continue;

        uint64_t *sums =
            row_for(rows, task->name != NULL ? task->name : OTHER, METRIC_TASKS_MAX)->sampled;

        sums[TASK_RUN_NS] += task->ended.ns;
        sums[TASK_RUNS] += task->ended.count;
        sums[TASK_WAKE_DELAY_NS] += task->wake_delay_ns;
        raise_to(&sums[TASK_MAX_RUN_NS], task->ended.max_ns);
        raise_to(&sums[TASK_MAX_WAKE_DELAY_NS], task->max_wake_delay_ns);
        if (task->histograms != NULL) {
            add_buckets(&sums[TASK_RUN_BUCKETS], task->histograms->run_lengths);
            add_buckets(&sums[TASK_WAKE_BUCKETS], task->histograms->wake_delays);
        }
    }
}

static void add_open_run(struct metric_row *row, const metric_rows *tasks, const char *task,
                         uint64_t open_ns)
{
    if (row->open_task != NULL && open_ns <= row->open_ns)
        return;
    free(row->open_task);
    row->open_task = label_value(task);
    row->open_ns = open_ns;
    /* Only a stall gets a new series. A short run that a scrape happens to catch does not. */
    if (open_ns <= DEFAULT_STALL_NS && find_row(tasks, row->open_task) == NULL) {
        free(row->open_task);
        row->open_task = label_value(OTHER);
    }
}

static void add_executors(struct process_figures *figures, const struct profile *profile)
{
    for (size_t i = 0; i < profile->executors.count; i++) {
        const struct executor *executor = &profile->executors.items[i];

        /* An executor that counts no passes had no totals. */
        if (executor->is_hidden || !executor->counts_passes)
            continue;

        struct metric_row *row = row_for(&figures->executors, executor->name, METRIC_EXECUTORS_MAX);
        uint64_t *sums = row->sampled;

        sums[EXECUTOR_IDLE_NS] += executor->idle_ns;
        sums[EXECUTOR_RUN_NS] += executor->run_ns;
        sums[EXECUTOR_INTERRUPT_NS] += executor->interrupt_ns;
        sums[EXECUTOR_OVERHEAD_NS] += executor->overhead_ns;
        sums[EXECUTOR_UNNAMED_NS] += executor->ended_unnamed_ns;
        sums[EXECUTOR_RUNS] += executor->ended_runs;
        sums[EXECUTOR_PASSES] += executor->passes;
        sums[EXECUTOR_STALLS] += executor->ended_stalls;
        if (executor->current != NO_INDEX && !executor->may_block)
            add_open_run(row, &figures->tasks, profile->tasks.items[executor->current].name,
                         executor->running_ns);
    }
}

/* The innermost function of the user's own that all of the stall's samples were in. */
static const char *own_function(const struct stall *stall)
{
    for (uint32_t depth = trunk_depth(stall->stack); depth-- > 0;) {
        const struct frame *frame = outer_frame(stall->stack, depth);

        if (frame->function != NULL && is_own_frame(frame))
            return frame->function;
    }
    return "(unknown)";
}

/* Groups come in the order of their first stalls, so the same functions keep their rows. */
static void add_stalls(struct process_figures *figures, const struct profile *profile)
{
    for (enum cause cause = 0; cause < CAUSES; cause++)
        row_for(&figures->causes, cause_word(cause), CAUSES);
    for (size_t i = 0; i < profile->groups.count; i++) {
        const struct stall *longest = &profile->groups.items[i].longest;
        uint64_t ns = profile->groups.items[i].total_ns;

        /* A stall that goes on may yet join another group. */
        if (longest->run.is_open)
            ns = earlier_by(ns, longest->run.duration_ns);
        if (ns == 0)
            continue;
        figures->causes.items[longest->cause].sampled[0] += ns;
        row_for(&figures->functions, own_function(longest), METRIC_FUNCTIONS_MAX)->sampled[0] += ns;
    }
}

/* Raises each shown figure to its sample, and clears the sample for the next scrape. */
static void show_sampled(metric_rows *rows)
{
    for (size_t i = 0; i < rows->count; i++) {
        struct metric_row *row = &rows->items[i];

        for (size_t figure = 0; figure < ROW_FIGURES; figure++)
            raise_to(&row->shown[figure], row->sampled[figure]);
        memset(row->sampled, 0, sizeof row->sampled);
    }
}

static void forget_open_runs(metric_rows *rows)
{
    for (size_t i = 0; i < rows->count; i++) {
        free(rows->items[i].open_task);
        rows->items[i].open_task = NULL;
    }
}

/* Idle time can overshoot a wake-up and then dip. Only a thread's restart may lower it. */
static void take_fibers(struct fibers *shown, const struct fibers *sampled)
{
    struct fibers next = fibers_copy(sampled);

    for (size_t i = 0; i < next.groups.count; i++) {
        struct kymo_group_snapshot *group = &next.groups.items[i];
        const struct kymo_group_snapshot *before = find_fiber_group(shown, group->group);

        if (before != NULL && before->uptime_nanoseconds <= group->uptime_nanoseconds)
            raise_to(&group->idle_nanoseconds, before->idle_nanoseconds);
    }
    free(shown->groups.items);
    *shown = next;
}

void process_figures_update(struct process_figures *figures, const struct profile *profile)
{
    forget_open_runs(&figures->executors);
    add_tasks(&figures->tasks, profile);
    add_executors(figures, profile);
    add_stalls(figures, profile);
    show_sampled(&figures->causes);
    show_sampled(&figures->functions);
    show_sampled(&figures->tasks);
    show_sampled(&figures->executors);
    take_fibers(&figures->fibers, &profile->process.fibers);
    raise_to(&figures->long_passes, profile->long_passes.default_count);
    raise_to(&figures->long_wakes, profile->long_wakes.default_count);
    for (size_t kind = 0; kind < KYMO_SHORTFALL_KINDS; kind++)
        raise_to(&figures->limits_hit[kind], profile->process.limits_hit[kind]);
}

static void free_rows(metric_rows *rows)
{
    forget_open_runs(rows);
    for (size_t i = 0; i < rows->count; i++)
        free(rows->items[i].label);
    free(rows->items);
}

void process_figures_free(struct process_figures *figures)
{
    free_rows(&figures->executors);
    free_rows(&figures->tasks);
    free_rows(&figures->causes);
    free_rows(&figures->functions);
    free(figures->fibers.groups.items);
}
