#include "host/export/report/report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define TASKS_SHOWN 20u
#define FUNCTIONS_SHOWN 10u
#define PROCESSORS_SHOWN 16u

char *process_label(const struct process *process)
{
    return process->name != NULL ? format_text("%s, pid %" PRIu64, process->name, process->pid)
                                 : format_text("pid %" PRIu64, process->pid);
}

struct table table_of_processes(const struct profile *first, const char *alignments,
                                const char *headings)
{
    struct table table = {.alignments = alignments + !first->is_one_of_several};

    if (first->is_one_of_several)
        table_add(&table, "pid");
    table_add_headings(&table, headings);
    return table;
}

void table_add_pid(struct table *table, const struct profile *profile)
{
    if (profile->is_one_of_several)
        table_take(table, format_text("%" PRIu64, profile->process.pid));
}

char *report_title(const struct profile *first)
{
    const struct target *target = &first->target;
    uint64_t others = sum_processes(first).left_out_processes;

    for (const struct profile *other = first->next; other != NULL; other = other->next)
        others++;
    if (others == 0 && (target->is_firmware || first->process.name == NULL))
        return format_text("%s%s%s, %" PRIu32 " %s%s",
                           target->is_firmware ? "firmware"
                           : target->is_kymo   ? "kymo"
                                               : "RTEMS",
                           target->platform != NULL ? " on " : "",
                           target->platform != NULL ? target->platform : "",
                           target->processor_count, target->is_firmware ? "core" : "processor",
                           plural(target->processor_count));

    char *label = process_label(&main_process(first)->process);

    if (others == 0)
        return label;

    char *title = format_text("%s, and %s more process%s", label, count_text(others).text,
                              others == 1 ? "" : "es");

    free(label);
    return title;
}

static void print_title(const struct profile *profile, const char *source,
                        const struct process_sums *sums, FILE *out)
{
    struct time_range range = profile->asked_range;
    char *title = report_title(profile);

    print_line(out, "%s: %s", source, title);
    free(title);
    if (sums->has_totals && sums->events == 0 && sums->outside.precision_ns != 0)
        print_line(out, "Totals for %s", duration_text(sums->life_ns).text);
    else if (sums->has_totals)
        print_line(out, "Totals for %s, and %s event%s in %s", duration_text(sums->life_ns).text,
                   count_text(sums->events).text, plural(sums->events),
                   duration_text(sums->duration_ns).text);
    else
        print_line(out, "%s event%s in %s", count_text(sums->events).text, plural(sums->events),
                   duration_text(sums->duration_ns).text);
    if (start_time(profile) != 0)
        print_line(out, "Began at %s%s%s", local_time_text(start_time(profile)).text,
                   profile->process.host != NULL ? " on " : "",
                   profile->process.host != NULL ? profile->process.host : "");
    if (!is_all_time(range))
        print_line(out, "Only from %s%s to %s%s",
                   range.first_ns != 0 ? seconds_text(range.first_ns).text : "the start",
                   range.first_ns != 0 ? " s" : "",
                   range.last_ns != UINT64_MAX ? seconds_text(range.last_ns).text : "the end",
                   range.last_ns != UINT64_MAX ? " s" : "");
}

/* A report of kymo run that has nothing to show must not read like that of a healthy program. */
static void print_lack_of_loop(const struct profile *first, const struct process_sums *sums,
                               FILE *out)
{
    const struct process_exit *command = &main_process(first)->process.exit;

    if (!(command->was_launched || command->had_agent) || has_watched_loop(first))
        return;
    if (sums->unwatched_processes != 0)
        print_line(out, "No event loop was found, but one may be in a process that could not be "
                        "watched.");
    else
        print_line(out, "No event loop was found: " NO_LOOP_REASONS ".");
}

static bool has_open_stall(const struct profile *first)
{
    for (const struct profile *profile = first; profile != NULL; profile = profile->next) {
        for (size_t i = 0; i < profile->stalls.count; i++) {
            if (profile->stalls.items[i].run.is_open)
                return true;
        }
    }
    return false;
}

static void print_means(const struct profile *first, const struct observation *outside, FILE *out)
{
    if (outside->precision_ns == 0)
        return;
    print_line(out, "Watched from outside, through /proc %s%s. Lengths are right within %s.",
               outside->has_breakpoints ? "and breakpoints" : "alone, as ", outside->reason,
               duration_text(outside->precision_ns).text);
    if (has_open_stall(first))
        print_line(out,
                   "A stall that began before kymo came counts only from then, so it is longer.");
    if (!outside->has_breakpoints)
        print_line(out, "Only a blocking call counts, since /proc cannot tell a busy loop from one "
                        "that computes.");
}

/* Whether a report with a range has parts that the range cannot filter. */
static bool has_unfiltered_parts(const struct profile *first)
{
    for (const struct profile *profile = first; profile != NULL; profile = profile->next) {
        if (profile->is_filtered &&
            (profile->process.fibers.groups.count != 0 ||
             memchr(profile->process.has_class, true, KYMO_EVENT_CLASSES) != NULL))
            return true;
    }
    return false;
}

static const struct task *task_of(const struct row *row)
{
    return &row->profile->tasks.items[row->index];
}

/* Idle tasks are left to the executors' table, so that the top row is the busiest real task. */
static row_list gather_busy_tasks(const struct profile *profile)
{
    row_list rows = gather_rows(profile, TASK_ROWS);
    size_t busy = 0;

    for (size_t i = 0; i < rows.count; i++) {
        if (!task_of(&rows.items[i])->is_idle)
            rows.items[busy++] = rows.items[i];
    }
    rows.count = busy;
    return rows;
}

static void add_percentile(struct table *table, const struct task *task, unsigned percent)
{
    uint64_t ns = task->histograms != NULL
                      ? percentile_ns(task->histograms->run_lengths, percent, task->max_run_ns)
                      : UINT64_MAX;

    table_add(table, ns != UINT64_MAX ? duration_text(ns).text : "-");
}

static void print_task_table(const struct profile *profile, const row_list *rows, FILE *out)
{
    struct table table = table_of_processes(profile, "rlrrrrrrr",
                                            "task|run time|of all runs|runs|~p50|~p99|longest");
    uint64_t busy_ns = 0;
    bool has_wakes = false;

    for (size_t i = 0; i < rows->count; i++) {
        busy_ns += task_of(&rows->items[i])->run_ns;
        has_wakes |= task_of(&rows->items[i])->wakes != 0;
    }
    print_line(out, "Tasks");
    table_add(&table, has_wakes ? "longest wait" : "");
    for (size_t i = 0; i < rows->count && i < TASKS_SHOWN; i++) {
        const struct task *task = task_of(&rows->items[i]);

        table_add_pid(&table, rows->items[i].profile);
        table_add(&table, task->name);
        table_add(&table, duration_text(task->run_ns).text);
        table_add(&table, share_text(task->run_ns, busy_ns).text);
        table_add(&table, count_text(task->runs).text);
        add_percentile(&table, task, 50);
        add_percentile(&table, task, 99);
        table_add(&table,
                  task->max_run_ns != 0 || rows->items[i].profile->process.outside.precision_ns == 0
                      ? duration_text(task->max_run_ns).text
                      : "-");
        table_add(&table, task->wakes != 0 ? duration_text(task->max_wake_delay_ns).text
                          : has_wakes      ? "-"
                                           : "");
    }
    table_print(&table, out);
    print_rest(out, rows->count, TASKS_SHOWN);
}

static void print_tasks(const struct profile *profile, uint64_t self_ns, FILE *out)
{
    bool has_own_hooks = profile->target.is_kymo &&
                         !main_process(profile)->process.exit.had_agent &&
                         is_all_time(profile->asked_range);
    row_list rows = gather_busy_tasks(profile);

    if (rows.count == 0)
        print_line(out, "Tasks: none ran%s",
                   has_own_hooks ? "; kymo_on_run_begin marks a run" : "");
    else
        print_task_table(profile, &rows, out);
    if (rows.count != 0 && profile->target.is_firmware && profile->target.lost != 0 &&
        kept_sums(&profile->process) && !profile->target.has_histograms)
        print_line(out, "  Once the ring has wrapped, percentiles need KYMO_HISTOGRAMS.");
    if (self_ns != 0 && is_all_time(profile->asked_range))
        print_line(out, "  kymo's own thread took %s.", duration_text(self_ns).text);
    fputc('\n', out);
    free(rows.items);
}

static void print_functions(const struct profile *profile, FILE *out)
{
    row_list rows = gather_rows(profile, FUNCTION_ROWS);

    if (rows.count == 0)
        return;

    struct table table =
        table_of_processes(profile, "rrrrl", "own time|with callees|calls|function");

    print_line(out, "Functions");
    for (size_t i = 0; i < rows.count && i < FUNCTIONS_SHOWN; i++) {
        const struct row *row = &rows.items[i];
        const struct function *function = &row->profile->functions.items[row->index];

        table_add_pid(&table, row->profile);
        table_add(&table, duration_text(function->self_ns).text);
        table_add(&table, duration_text(function->total_ns).text);
        table_add(&table, count_text(function->calls).text);
        table_add(&table, brief_frame_text(function->frame).text);
    }
    table_print(&table, out);
    print_rest(out, rows.count, FUNCTIONS_SHOWN);
    fputc('\n', out);
    free(rows.items);
}

static void print_loss_breakdown(const struct profile *profile, FILE *out)
{
    uint32_t shown = 0;

    if (profile->next != NULL) {
        for (; profile != NULL; profile = profile->next) {
            if (profile->target.lost != 0 && shown++ < PROCESSORS_SHOWN)
                print_line(out, "  %s in pid %" PRIu64, count_text(profile->target.lost).text,
                           profile->process.pid);
        }
        return;
    }
    for (uint32_t i = 0; profile->target.processor_count > 1 && i < profile->target.processor_count;
         i++) {
        if (profile->target.lost_by_processor.items[i] != 0 && shown++ < PROCESSORS_SHOWN)
            print_line(out, "  %s on %s%" PRIu32,
                       count_text(profile->target.lost_by_processor.items[i]).text,
                       profile->target.is_firmware ? "core " : "cpu", i);
    }
}

static void print_losses(const struct profile *profile, const struct diagnostics *diagnostics,
                         const struct process_sums *sums, FILE *out)
{
    size_t warnings = diagnostics->warnings.count;
    uint64_t dropped = sums->left_out_processes;

    if (sums->lost != 0)
        print_line(out, "Lost: %s event%s, overwritten before being read%s",
                   count_text(sums->lost).text, plural(sums->lost),
                   sums->has_totals                    ? "; the totals above include them"
                   : is_all_time(profile->asked_range) ? ""
                                                       : ", in gaps that reach into the range");
    else if (!diagnostics->damaged && dropped == 0)
        print_line(out, "Lost: nothing");
    if (is_all_time(profile->asked_range))
        print_loss_breakdown(profile, out);
    if (dropped != 0 && !is_all_time(profile->asked_range))
        print_line(out, "Lost: %s process%s, left out to bound the recording",
                   count_text(dropped).text, dropped == 1 ? "" : "es");
    else if (dropped != 0)
        print_line(out, "Lost: %s process%s with %s stall%s, left out to bound the recording",
                   count_text(dropped).text, dropped == 1 ? "" : "es",
                   count_text(sums->left_out_stalls).text, plural(sums->left_out_stalls));
    if (diagnostics->damaged)
        print_line(out, "Lost: an unknown number of events, as the input is damaged");
    if (warnings != 0)
        print_line(out, "  See the %s on standard error.", warnings == 1 ? "warning" : "warnings");
}

void write_text_report(const struct profile *profile, const char *source,
                       const struct diagnostics *diagnostics, FILE *out)
{
    const struct process_sums sums = sum_processes(profile);

    print_lack_of_loop(profile, &sums, out);
    print_title(profile, source, &sums, out);
    print_means(profile, &sums.outside, out);
    fputc('\n', out);
    print_problems(profile, out);
    print_stalls(profile, out);
    fputc('\n', out);
    print_delays(profile, out);
    print_processes(profile, out);
    print_tasks(profile, sums.self_ns, out);
    print_task_states(profile, out);
    print_executors(profile, out);
    print_interrupts(profile, out);
    if (has_unfiltered_parts(profile))
        fputs(
            "Fiber groups and the sums of --events are of all time, and not only of the range.\n\n",
            out);
    print_fibers(profile, out);
    print_usage(profile, out);
    print_functions(profile, out);
    print_endings(profile, out);
    fputc('\n', out);
    print_losses(profile, diagnostics, &sums, out);
}
