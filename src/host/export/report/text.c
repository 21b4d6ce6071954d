#include "host/export/report/fibers.h"
#include "host/export/report/processes.h"
#include "host/export/report/report.h"
#include "host/export/report/rows.h"
#include "host/export/report/stalls.h"
#include "host/export/report/usage.h"
#include "host/util/table.h"

#include <inttypes.h>
#include <stdlib.h>

#define TASKS_SHOWN 20u
#define FUNCTIONS_SHOWN 10u
#define PROCESSORS_SHOWN 16u

char *report_title(const struct session *session)
{
    const struct recording *recording = session->recording;
    uint64_t others = process_count(session) - 1 + sum_processes(session).left_out_processes;
    const char *platform = is_firmware(recording) ? recording->architecture : recording->platform;

    if (others == 0 && (is_firmware(recording) || recording->metadata.process_name == NULL))
        return format_text("%s%s%s, %" PRIu32 " %s%s",
                           is_firmware(recording) ? "firmware"
                           : recording->is_kymo   ? "kymo"
                                                  : "RTEMS",
                           platform != NULL ? " on " : "", platform != NULL ? platform : "",
                           recording->processor_count,
                           is_firmware(recording) ? "core" : "processor",
                           plural(recording->processor_count));

    char *label = process_label(main_process(session));

    if (others == 0)
        return label;

    char *title = format_text("%s, and %s more process%s", label, count_text(others).text,
                              others == 1 ? "" : "es");

    free(label);
    return title;
}

static void print_title(const struct session *session, const struct process_sums *sums, FILE *out)
{
    struct time_range range = session->range;
    char *title = report_title(session);

    print_line(out, "%s: %s", session->name, title);
    free(title);
    if (sums->has_totals)
        print_line(out, "Totals for %s, and %s event%s in %s", duration_text(sums->life_ns).text,
                   count_text(sums->events).text, plural(sums->events),
                   duration_text(sums->duration_ns).text);
    else
        print_line(out, "%s event%s in %s", count_text(sums->events).text, plural(sums->events),
                   duration_text(sums->duration_ns).text);
    if (!is_all_time(range))
        print_line(out, "Only from %s%s to %s%s",
                   range.first_ns != 0 ? seconds_text(range.first_ns).text : "the start",
                   range.first_ns != 0 ? " s" : "",
                   range.last_ns != UINT64_MAX ? seconds_text(range.last_ns).text : "the end",
                   range.last_ns != UINT64_MAX ? " s" : "");
}

/* Whether a cut report has parts that no event tells of. */
static bool has_uncut_parts(const struct session *first)
{
    for (const struct session *process = first; process != NULL; process = process->next) {
        if (analysis_profile(process->analysis)->is_cut &&
            (process->recording->metadata.fibers.groups.count != 0 || has_usage(process)))
            return true;
    }
    return false;
}

static const struct task *task_of(const struct row *row)
{
    return &row->profile->tasks.items[row->index];
}

/* Idle time is with the executors, so that the top row is the one to look at. */
static row_list gather_busy_tasks(const struct session *session)
{
    row_list rows = gather_rows(session, TASK_ROWS);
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

static void print_task_table(const struct session *session, const row_list *rows, FILE *out)
{
    struct table table = table_of_processes(session, "rlrrrrrrr",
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

        table_add_pid(&table, rows->items[i].process);
        table_add(&table, task->name);
        table_add(&table, duration_text(task->run_ns).text);
        table_add(&table, share_text(task->run_ns, busy_ns).text);
        table_add(&table, count_text(task->runs).text);
        add_percentile(&table, task, 50);
        add_percentile(&table, task, 99);
        table_add(&table, duration_text(task->max_run_ns).text);
        table_add(&table, task->wakes != 0 ? duration_text(task->max_wake_delay_ns).text
                          : has_wakes      ? "-"
                                           : "");
    }
    table_print(&table, out);
    print_rest(out, rows->count, TASKS_SHOWN);
}

static void print_tasks(const struct session *session, uint64_t self_ns, FILE *out)
{
    const struct recording *recording = main_process(session)->recording;
    bool has_own_hooks = recording->is_kymo && !recording->metadata.launch.exit.had_agent &&
                         is_all_time(session->range);
    row_list rows = gather_busy_tasks(session);

    if (rows.count == 0)
        print_line(out, "Tasks: none ran%s",
                   has_own_hooks ? "; kymo_on_run_begin marks a run" : "");
    else
        print_task_table(session, &rows, out);
    if (rows.count != 0 && is_firmware(recording) && recording->lost != 0 &&
        recording->metadata.has_totals && recording->metadata.figures.histograms.count == 0)
        print_line(out, "  Once the ring has wrapped, percentiles need KYMO_HISTOGRAMS.");
    if (self_ns != 0 && is_all_time(session->range))
        print_line(out, "  kymo's own thread took %s.", duration_text(self_ns).text);
    fputc('\n', out);
    free(rows.items);
}

static void print_functions(const struct session *session, FILE *out)
{
    row_list rows = gather_rows(session, FUNCTION_ROWS);

    if (rows.count == 0)
        return;

    struct table table =
        table_of_processes(session, "rrrrl", "own time|with callees|calls|function");

    print_line(out, "Functions");
    for (size_t i = 0; i < rows.count && i < FUNCTIONS_SHOWN; i++) {
        const struct row *row = &rows.items[i];
        const struct function *function = &row->profile->functions.items[row->index];

        table_add_pid(&table, row->process);
        table_add(&table, duration_text(function->self_ns).text);
        table_add(&table, duration_text(function->total_ns).text);
        table_add(&table, count_text(function->calls).text);
        table_add(&table, symbols_describe(row->process->symbols, function->code.address,
                                           function->code.ns, true));
    }
    table_print(&table, out);
    print_rest(out, rows.count, FUNCTIONS_SHOWN);
    fputc('\n', out);
    free(rows.items);
}

static void print_losers(const struct session *session, FILE *out)
{
    const struct recording *recording = session->recording;
    uint32_t losers = 0;

    if (session->next != NULL) {
        for (; session != NULL; session = session->next) {
            if (session->recording->lost != 0 && losers++ < PROCESSORS_SHOWN)
                print_line(out, "  %s in pid %" PRIu64, count_text(session->recording->lost).text,
                           session->recording->metadata.pid);
        }
        return;
    }
    for (uint32_t i = 0; recording->processor_count > 1 && i < recording->processor_count; i++) {
        if (recording->processors[i].lost != 0 && losers++ < PROCESSORS_SHOWN)
            print_line(out, "  %s on %s%" PRIu32, count_text(recording->processors[i].lost).text,
                       is_firmware(recording) ? "core " : "cpu", i);
    }
}

static void print_losses(const struct session *session, const struct process_sums *sums, FILE *out)
{
    size_t warnings = session->diagnostics->warnings.count;
    uint64_t dropped = sums->left_out_processes;

    if (sums->lost != 0)
        print_line(out, "Lost: %s event%s, overwritten before being read%s",
                   count_text(sums->lost).text, plural(sums->lost),
                   sums->has_totals              ? "; the totals above include them"
                   : is_all_time(session->range) ? ""
                                                 : ", in gaps that reach into the range");
    else if (!session->diagnostics->damaged && dropped == 0)
        print_line(out, "Lost: nothing");
    if (is_all_time(session->range))
        print_losers(session, out);
    if (dropped != 0 && !is_all_time(session->range))
        print_line(out, "Lost: %s process%s, left out to bound the recording",
                   count_text(dropped).text, dropped == 1 ? "" : "es");
    else if (dropped != 0)
        print_line(out, "Lost: %s process%s with %s stall%s, left out to bound the recording",
                   count_text(dropped).text, dropped == 1 ? "" : "es",
                   count_text(sums->left_out_stalls).text, plural(sums->left_out_stalls));
    if (session->diagnostics->damaged)
        print_line(out, "Lost: an unknown number of events, as the input is damaged");
    if (warnings != 0)
        print_line(out, "  See the %s on standard error.", warnings == 1 ? "warning" : "warnings");
}

void write_text_report(const struct session *session, FILE *out)
{
    const struct process_sums sums = sum_processes(session);

    print_title(session, &sums, out);
    fputc('\n', out);
    print_stalls(session, out);
    fputc('\n', out);
    print_delays(session, out);
    print_processes(session, out);
    print_tasks(session, sums.self_ns, out);
    print_executors(session, out);
    if (has_uncut_parts(session))
        fputs(
            "Fiber groups and the sums of --events are of all time, and not only of the range.\n\n",
            out);
    print_fibers(session, out);
    print_usage(session, out);
    print_functions(session, out);
    print_endings(session, out);
    fputc('\n', out);
    symbols_finish(session->symbols);
    print_losses(session, &sums, out);
}
