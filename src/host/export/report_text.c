#include "host/export/report.h"
#include "host/export/report_fibers.h"
#include "host/export/report_stalls.h"
#include "host/export/report_usage.h"
#include "host/export/table.h"

#include <inttypes.h>
#include <stdlib.h>

#define TASKS_SHOWN 20u
#define FUNCTIONS_SHOWN 10u
#define PROCESSORS_SHOWN 16u

static void print_title(const struct subject *subject, FILE *out)
{
    const struct recording *recording = subject->recording;
    const struct notes *notes = &recording->notes;
    struct short_text duration = duration_text(analysis_findings(subject->analysis)->duration_ns);

    if (notes->process_name != NULL)
        print_line(out, "%s: %s, pid %" PRIu64, subject->name, notes->process_name, notes->pid);
    else
        print_line(out, "%s: %s%s%s, %" PRIu32 " processor%s", subject->name,
                   recording->is_kymo ? "kymo" : "RTEMS", recording->platform != NULL ? " on " : "",
                   recording->platform != NULL ? recording->platform : "",
                   recording->processor_count, plural(recording->processor_count));
    if (notes->has_totals && notes->end_ns >= notes->start_ns)
        print_line(out, "Totals for %s, and %s event%s in %s",
                   duration_text(notes->end_ns - notes->start_ns).text,
                   count_text(recording->events).text, plural(recording->events), duration.text);
    else
        print_line(out, "%s event%s in %s", count_text(recording->events).text,
                   plural(recording->events), duration.text);
}

static void add_percentile(struct table *table, const struct task *task, unsigned percent)
{
    uint64_t ns = task->histograms != NULL
                      ? percentile_ns(task->histograms->run_lengths, percent, task->max_run_ns)
                      : UINT64_MAX;

    table_add(table, ns != UINT64_MAX ? duration_text(ns).text : "-");
}

static void print_tasks(const struct subject *subject, FILE *out)
{
    const struct findings *findings = analysis_findings(subject->analysis);
    struct table table = {.alignments = "lrrrrrrr"};
    size_t count;
    uint32_t *ranking = rank_tasks(findings, &count);
    uint64_t busy_ns = 0;
    size_t busy = 0;
    bool has_wakes = false;

    /* Idle time is with the executors, so that the top row is the one to look at. */
    for (size_t i = 0; i < count; i++) {
        const struct task *task = &findings->tasks.items[ranking[i]];

        if (!task->is_idle) {
            busy_ns += task->run_ns;
            has_wakes |= task->wakes != 0;
            ranking[busy++] = ranking[i];
        }
    }
    if (busy == 0) {
        print_line(out, "Tasks: none ran%s",
                   subject->recording->is_kymo ? "; kymo_on_run_begin marks a run" : "");
    } else {
        print_line(out, "Tasks");
        table_add_headings(&table, "task|run time|of all runs|runs|~p50|~p99|longest");
        table_add(&table, has_wakes ? "longest wait" : "");
    }
    for (size_t i = 0; i < busy && i < TASKS_SHOWN; i++) {
        const struct task *task = &findings->tasks.items[ranking[i]];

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
    print_rest(out, busy, TASKS_SHOWN);
    if (findings->self_ns != 0)
        print_line(out, "  kymo's own thread took %s.", duration_text(findings->self_ns).text);
    free(ranking);
}

/* For how long it had been in its run at the end, or held up between runs. */
static uint64_t held_up_ns(const struct findings *findings, const struct executor *executor)
{
    uint64_t ns = executor->current != NO_INDEX ? executor->running_ns : executor->between_runs_ns;

    return ns > findings->stall_ns ? ns : 0;
}

static int most_telling_first(const void *left, const void *right, void *findings)
{
    const struct executor *a = *(const struct executor *const *)left;
    const struct executor *b = *(const struct executor *const *)right;

    if (held_up_ns(findings, a) != held_up_ns(findings, b))
        return RISING(held_up_ns(findings, b), held_up_ns(findings, a));
    return a->run_ns != b->run_ns ? RISING(b->run_ns, a->run_ns) : RISING(a, b);
}

static void print_executors(const struct subject *subject, FILE *out)
{
    const struct findings *findings = analysis_findings(subject->analysis);
    struct table table = {.alignments = "lrrrrrl"};
    LIST(const struct executor *) listed = {0};

    for (size_t i = 0; i < findings->executors.count; i++) {
        if (!findings->executors.items[i].is_hidden)
            *LIST_ADD(listed) = &findings->executors.items[i];
    }
    if (listed.count > TASKS_SHOWN)
        qsort_r(listed.items, listed.count, sizeof *listed.items, most_telling_first,
                (void *)findings);
    print_line(out, "Executors");
    table_add_headings(&table, "executor|time|running|idle|interrupts|overhead|at the end");
    for (size_t i = 0; i < listed.count && i < TASKS_SHOWN; i++) {
        const struct executor *executor = listed.items[i];
        uint64_t window = window_of(executor);
        char *state;

        if (executor->current != NO_INDEX)
            state = format_text("%s, for %s%s", findings->tasks.items[executor->current].name,
                                is_death_undated(subject) ? "at least " : "",
                                duration_text(executor->running_ns).text);
        else if (executor->between_runs_ns > findings->stall_ns)
            state = format_text("outside any run, for %s",
                                duration_text(executor->between_runs_ns).text);
        else if (executor->unknown_ns != 0)
            state = format_text("(%s unknown)", share_text(executor->unknown_ns, window).text);
        else
            state = format_text("-");
        table_add(&table, executor->name);
        table_add(&table, duration_text(window).text);
        table_add(&table, share_text(executor->run_ns, window).text);
        table_add(&table, share_text(executor->idle_ns, window).text);
        table_add(&table, share_text(executor->interrupt_ns, window).text);
        table_add(&table, share_text(executor->overhead_ns, window).text);
        table_add(&table, state);
        free(state);
    }
    table_print(&table, out);
    print_rest(out, listed.count, TASKS_SHOWN);
    free(listed.items);
}

static void print_functions(const struct subject *subject, FILE *out)
{
    const struct findings *findings = analysis_findings(subject->analysis);
    struct table table = {.alignments = "rrrl"};

    print_line(out, "Functions");
    table_add_headings(&table, "own time|with callees|calls|function");
    for (size_t i = 0; i < findings->functions.count && i < FUNCTIONS_SHOWN; i++) {
        const struct function *function = &findings->functions.items[i];

        table_add(&table, duration_text(function->self_ns).text);
        table_add(&table, duration_text(function->total_ns).text);
        table_add(&table, count_text(function->calls).text);
        table_add(&table, symbols_describe(subject->symbols, function->code.address,
                                           function->code.ns, true));
    }
    table_print(&table, out);
    print_rest(out, findings->functions.count, FUNCTIONS_SHOWN);
}

static void print_losses(const struct subject *subject, FILE *out)
{
    const struct recording *recording = subject->recording;
    size_t warnings = subject->diagnostics->warnings.count;
    uint32_t losers = 0;

    if (recording->lost != 0)
        print_line(out, "Lost: %s event%s, overwritten before being read%s",
                   count_text(recording->lost).text, plural(recording->lost),
                   recording->notes.has_totals ? "; the totals above include them" : "");
    else if (!subject->diagnostics->damaged)
        print_line(out, "Lost: nothing");
    for (uint32_t i = 0; recording->processor_count > 1 && i < recording->processor_count; i++) {
        if (recording->processors[i].lost != 0 && losers++ < PROCESSORS_SHOWN)
            print_line(out, "  %s on cpu%" PRIu32, count_text(recording->processors[i].lost).text,
                       i);
    }
    if (subject->diagnostics->damaged)
        print_line(out, "Lost: an unknown number of events, as the input is damaged");
    if (warnings != 0)
        print_line(out, "  See the %s on standard error.", warnings == 1 ? "warning" : "warnings");
}

void write_text_report(const struct subject *subject, FILE *out)
{
    const struct findings *findings = analysis_findings(subject->analysis);

    print_title(subject, out);
    fputc('\n', out);
    print_stalls(subject, out);
    fputc('\n', out);
    print_delays(findings, out);
    print_tasks(subject, out);
    fputc('\n', out);
    if (findings->executors.count != 0) {
        print_executors(subject, out);
        fputc('\n', out);
    }
    print_fibers(&subject->recording->notes.fibers, out);
    print_usage(subject, out);
    if (findings->functions.count != 0) {
        print_functions(subject, out);
        fputc('\n', out);
    }
    print_ending(subject, out);
    fputc('\n', out);
    symbols_finish(subject->symbols);
    print_losses(subject, out);
}
