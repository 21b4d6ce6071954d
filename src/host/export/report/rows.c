#include "host/export/report/rows.h"

#include <inttypes.h>
#include <stdio.h>

struct process_sums sum_processes(const struct session *first)
{
    struct process_sums sums = {.has_totals = true};
    struct time_range events = NO_TIME;
    struct time_range lives = events;

    for (const struct session *process = first; process != NULL; process = process->next) {
        const struct recording *recording = process->recording;
        const struct metadata *metadata = &recording->metadata;
        const struct profile *profile = analysis_profile(process->analysis);

        if (recording->processor_count > sums.processors)
            sums.processors = recording->processor_count;
        if (profile->duration_ns > sums.duration_ns)
            sums.duration_ns = profile->duration_ns;
        sums.events_of_all_time += recording->events;
        sums.events += profile->is_cut ? profile->events_in_range : recording->events;
        sums.lost += earlier_of(profile->is_cut ? profile->lost_in_range : recording->lost,
                                UINT64_MAX - sums.lost);
        sums.left_out_processes += metadata->launch.left_out.processes;
        sums.unwatched_processes += metadata->launch.unwatched;
        sums.left_out_stalls += profile->left_out_stalls;
        sums.has_totals &=
            metadata->has_totals && metadata->end_ns >= metadata->start_ns && !profile->is_cut;
        sums.stalls += profile->stall_count;
        sums.long_passes += profile->long_passes.count;
        sums.long_wakes += profile->long_wakes.count;
        sums.self_ns += profile->self_ns;
        if (profile->first_ns <= profile->last_ns)
            widen_range(&events, profile->first_ns, profile->last_ns);
        widen_range(&lives, metadata->start_ns, metadata->end_ns);
    }
    if (range_length(events) > sums.duration_ns)
        sums.duration_ns = range_length(events);
    sums.life_ns = range_length(lives);
    return sums;
}

struct time_range drawn_range(const struct session *first)
{
    const struct time_range range = first->range;
    struct time_range all = NO_TIME;

    for (const struct session *process = first; process != NULL; process = process->next) {
        const struct metadata *metadata = &process->recording->metadata;
        const struct profile *profile = analysis_profile(process->analysis);

        widen_range(&all, profile->seen.first_ns, profile->seen.last_ns);
        if (metadata->has_totals && metadata->start_ns <= metadata->end_ns)
            widen_range(&all, metadata->start_ns, metadata->end_ns);
        for (size_t i = 0; i < profile->stalls.count; i++)
            widen_range(&all, profile->stalls.items[i].start_ns, profile->stalls.items[i].end_ns);
        for (size_t i = 0; i < profile->executors.count; i++)
            all.last_ns = later_of(all.last_ns, profile->executors.items[i].running_until_ns);
    }
    all.first_ns = earlier_of(all.first_ns, all.last_ns);
    return (struct time_range){clamp_to(range, all.first_ns), clamp_to(range, all.last_ns)};
}

static void add_row(row_list *rows, const struct session *process, size_t index, uint64_t weight)
{
    *LIST_ADD(*rows) = (struct row){process, analysis_profile(process->analysis), index, weight};
}

static void add_rows(row_list *rows, const struct session *process, enum row_kind kind)
{
    const struct profile *profile = analysis_profile(process->analysis);
    const struct metadata *metadata = &process->recording->metadata;
    const struct delays *delays = kind == PASS_ROWS ? &profile->long_passes : &profile->long_wakes;

    switch (kind) {
    case PASS_ROWS:
    case WAKE_ROWS:
        for (size_t i = 0; i < delays->list.count; i++)
            add_row(rows, process, i, delays->list.items[i].duration_ns);
        break;
    case TASK_ROWS:
        for (size_t i = 0; i < profile->tasks.count; i++) {
            if (!profile->tasks.items[i].is_unused)
                add_row(rows, process, i, profile->tasks.items[i].run_ns);
        }
        break;
    case EXECUTOR_ROWS:
        for (size_t i = 0; i < profile->executors.count; i++) {
            if (!profile->executors.items[i].is_hidden)
                add_row(rows, process, i, 0);
        }
        break;
    case FUNCTION_ROWS:
        for (size_t i = 0; i < profile->functions.count; i++)
            add_row(rows, process, i, profile->functions.items[i].self_ns);
        break;
    case LAST_EVENT_ROWS:
        for (size_t i = 0; i < profile->last_events.count; i++)
            add_row(rows, process, i, 0);
        break;
    case GROUP_ROWS:
        for (size_t i = 0; i < metadata->fibers.groups.count; i++)
            add_row(rows, process, i, 0);
        break;
    case PROCESS_ROWS:
        if (metadata->pid != 0)
            add_row(rows, process, 0, 0);
        break;
    }
}

static int heaviest_first(const void *left, const void *right)
{
    const struct row *a = left;
    const struct row *b = right;

    if (a->weight != b->weight)
        return RISING(b->weight, a->weight);
    return a->process != b->process ? RISING(a->process->position, b->process->position)
                                    : RISING(a->index, b->index);
}

void sort_rows(row_list *rows)
{
    sort_items(rows->items, rows->count, sizeof *rows->items, heaviest_first);
}

row_list gather_rows(const struct session *first, enum row_kind kind)
{
    row_list rows = {0};

    for (const struct session *process = first; process != NULL; process = process->next)
        add_rows(&rows, process, kind);
    sort_rows(&rows);
    return rows;
}

char *process_label(const struct session *process)
{
    const struct metadata *metadata = &process->recording->metadata;

    return metadata->process_name != NULL
               ? format_text("%s, pid %" PRIu64, metadata->process_name, metadata->pid)
               : format_text("pid %" PRIu64, metadata->pid);
}

struct table table_of_processes(const struct session *first, const char *alignments,
                                const char *headings)
{
    struct table table = {.alignments = alignments + (process_count(first) == 1)};

    if (process_count(first) > 1)
        table_add(&table, "pid");
    table_add_headings(&table, headings);
    return table;
}

void table_add_pid(struct table *table, const struct session *process)
{
    struct short_text pid;

    snprintf(pid.text, sizeof pid.text, "%" PRIu64, process->recording->metadata.pid);
    if (process_count(process) > 1)
        table_add(table, pid.text);
}
