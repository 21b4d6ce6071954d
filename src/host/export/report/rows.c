#include "host/export/report/rows.h"

#include <inttypes.h>
#include <stdio.h>

struct process_sums sum_processes(const struct subject *first)
{
    struct process_sums sums = {.has_totals = true};
    struct time_range events = NO_TIME;
    struct time_range lives = events;

    for (const struct subject *process = first; process != NULL; process = process->next) {
        const struct recording *recording = process->recording;
        const struct notes *notes = &recording->notes;
        const struct findings *findings = analysis_findings(process->analysis);

        if (recording->processor_count > sums.processors)
            sums.processors = recording->processor_count;
        if (findings->duration_ns > sums.duration_ns)
            sums.duration_ns = findings->duration_ns;
        sums.events_of_all_time += recording->events;
        sums.events += findings->is_cut ? findings->events_in_range : recording->events;
        sums.lost += earlier_of(findings->is_cut ? findings->lost_in_range : recording->lost,
                                UINT64_MAX - sums.lost);
        sums.left_out_processes += notes->launch.left_out.processes;
        sums.unwatched_processes += notes->launch.unwatched;
        sums.left_out_stalls += findings->left_out_stalls;
        sums.has_totals &=
            notes->has_totals && notes->end_ns >= notes->start_ns && !findings->is_cut;
        sums.stalls += findings->stall_count;
        sums.long_passes += findings->long_passes.count;
        sums.long_wakes += findings->long_wakes.count;
        sums.self_ns += findings->self_ns;
        if (findings->first_ns <= findings->last_ns)
            widen_range(&events, findings->first_ns, findings->last_ns);
        widen_range(&lives, notes->start_ns, notes->end_ns);
    }
    if (range_length(events) > sums.duration_ns)
        sums.duration_ns = range_length(events);
    sums.life_ns = range_length(lives);
    return sums;
}

struct time_range drawn_range(const struct subject *first)
{
    const struct time_range range = first->range;
    struct time_range all = NO_TIME;

    for (const struct subject *process = first; process != NULL; process = process->next) {
        const struct notes *notes = &process->recording->notes;
        const struct findings *findings = analysis_findings(process->analysis);

        widen_range(&all, findings->seen.first_ns, findings->seen.last_ns);
        if (notes->has_totals && notes->start_ns <= notes->end_ns)
            widen_range(&all, notes->start_ns, notes->end_ns);
        for (size_t i = 0; i < findings->stalls.count; i++)
            widen_range(&all, findings->stalls.items[i].start_ns, findings->stalls.items[i].end_ns);
        for (size_t i = 0; i < findings->executors.count; i++)
            all.last_ns = later_of(all.last_ns, findings->executors.items[i].running_until_ns);
    }
    all.first_ns = earlier_of(all.first_ns, all.last_ns);
    return (struct time_range){clamp_to(range, all.first_ns), clamp_to(range, all.last_ns)};
}

static void add_row(row_list *rows, const struct subject *process, size_t index, uint64_t weight)
{
    *LIST_ADD(*rows) = (struct row){process, analysis_findings(process->analysis), index, weight};
}

static void add_rows(row_list *rows, const struct subject *process, enum row_kind kind)
{
    const struct findings *findings = analysis_findings(process->analysis);
    const struct notes *notes = &process->recording->notes;
    const struct delays *delays =
        kind == PASS_ROWS ? &findings->long_passes : &findings->long_wakes;

    switch (kind) {
    case PASS_ROWS:
    case WAKE_ROWS:
        for (size_t i = 0; i < delays->list.count; i++)
            add_row(rows, process, i, delays->list.items[i].duration_ns);
        break;
    case TASK_ROWS:
        for (size_t i = 0; i < findings->tasks.count; i++) {
            if (!findings->tasks.items[i].is_unused)
                add_row(rows, process, i, findings->tasks.items[i].run_ns);
        }
        break;
    case EXECUTOR_ROWS:
        for (size_t i = 0; i < findings->executors.count; i++) {
            if (!findings->executors.items[i].is_hidden)
                add_row(rows, process, i, 0);
        }
        break;
    case FUNCTION_ROWS:
        for (size_t i = 0; i < findings->functions.count; i++)
            add_row(rows, process, i, findings->functions.items[i].self_ns);
        break;
    case LAST_EVENT_ROWS:
        for (size_t i = 0; i < findings->last_events.count; i++)
            add_row(rows, process, i, 0);
        break;
    case GROUP_ROWS:
        for (size_t i = 0; i < notes->fibers.groups.count; i++)
            add_row(rows, process, i, 0);
        break;
    case PROCESS_ROWS:
        if (notes->pid != 0)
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

row_list gather_rows(const struct subject *first, enum row_kind kind)
{
    row_list rows = {0};

    for (const struct subject *process = first; process != NULL; process = process->next)
        add_rows(&rows, process, kind);
    sort_rows(&rows);
    return rows;
}

char *process_label(const struct subject *process)
{
    const struct notes *notes = &process->recording->notes;

    return notes->process_name != NULL
               ? format_text("%s, pid %" PRIu64, notes->process_name, notes->pid)
               : format_text("pid %" PRIu64, notes->pid);
}

struct table table_of_processes(const struct subject *first, const char *alignments,
                                const char *headings)
{
    struct table table = {.alignments = alignments + (process_count(first) == 1)};

    if (process_count(first) > 1)
        table_add(&table, "pid");
    table_add_headings(&table, headings);
    return table;
}

void table_add_pid(struct table *table, const struct subject *process)
{
    struct short_text pid;

    snprintf(pid.text, sizeof pid.text, "%" PRIu64, process->recording->notes.pid);
    if (process_count(process) > 1)
        table_add(table, pid.text);
}
