/* Rows are written one by one, so that a report of many tasks needs no tree of them all. */
#include "host/analyse/death.h"
#include "host/export/fiber_words.h"
#include "host/export/report.h"
#include "host/export/report_fibers.h"
#include "host/export/report_stalls.h"
#include "host/export/report_usage.h"

#include <stdlib.h>

#define FUNCTIONS_LISTED 1000u

struct report {
    const struct subject *subject;
    const struct findings *findings;
    uint32_t *ranking;
    FILE *out;
};

/* NULL leaves the row out. */
typedef json_object *row_maker(const struct report *report, size_t index);

static void write_member(const struct report *report, const char *key, json_object *value)
{
    fprintf(report->out, "  \"%s\": ", key);
    json_write(value, report->out);
    fputs(",\n", report->out);
}

static void write_rows(const struct report *report, const char *key, size_t count, row_maker *row)
{
    size_t written = 0;

    fprintf(report->out, "  \"%s\": [", key);
    for (size_t i = 0; i < count; i++) {
        json_object *made = row(report, i);

        if (made == NULL)
            continue;
        fputs(written++ == 0 ? "\n    " : ",\n    ", report->out);
        json_write(made, report->out);
    }
    fputs(written != 0 ? "\n  ],\n" : "],\n", report->out);
}

static json_object *with_pid(const struct report *report, json_object *row)
{
    if (report->subject->recording->notes.pid != 0)
        json_set(row, "pid", json_number(report->subject->recording->notes.pid));
    return row;
}

static json_object *task_name(const struct report *report, uint32_t task)
{
    return json_text(task != NO_INDEX ? report->findings->tasks.items[task].name : NULL);
}

static json_object *code_text(const struct report *report, struct code_point code)
{
    return json_text(symbols_describe(report->subject->symbols, code.address, code.ns, true));
}

static json_object *delay_row(const struct report *report, const struct delay *delay)
{
    json_object *row = json_new();
    json_object *fillers = json_new_list();

    for (size_t i = 0; i < KYMO_FILLERS && delay->fillers[i].run_ns != 0; i++) {
        json_object *filler = json_new();

        json_set(filler, "task", task_name(report, delay->fillers[i].task));
        json_set(filler, "runs", json_number(delay->fillers[i].runs));
        json_set(filler, "run_ns", json_number(delay->fillers[i].run_ns));
        json_append(fillers, filler);
    }
    json_set(row, "executor", json_text(report->findings->executors.items[delay->executor].name));
    json_set(row, "start_ns", json_number(delay->start_ns));
    json_set(row, "duration_ns", json_number(delay->duration_ns));
    json_set(row, "filled_by", fillers);
    return row;
}

static json_object *pass_row(const struct report *report, size_t index)
{
    const struct delay *pass = &report->findings->long_passes.list.items[index];
    json_object *row = delay_row(report, pass);

    json_set(row, "runs", json_number(pass->runs));
    json_set(row, "still_running", json_flag(pass->is_open));
    return with_pid(report, row);
}

static json_object *wake_row(const struct report *report, size_t index)
{
    const struct delay *wake = &report->findings->long_wakes.list.items[index];
    json_object *row = delay_row(report, wake);

    json_set(row, "filled_by_is_estimate", json_flag(wake->is_estimate));
    json_set(row, "task", task_name(report, wake->task));
    json_set(row, "woken_by", task_name(report, wake->waker));
    return with_pid(report, row);
}

/* `counts` may be NULL. */
static json_object *spread_object(const uint64_t *counts, uint64_t max_ns)
{
    if (counts == NULL || percentile_ns(counts, 50, max_ns) == UINT64_MAX)
        return NULL;

    json_object *spread = json_new();
    json_object *buckets = json_new_list();

    for (unsigned i = 0; i < KYMO_HISTOGRAM_BUCKETS; i++) {
        if (counts[i] == 0)
            continue;

        json_object *bucket = json_new();

        json_set(bucket, "from_ns", json_number(kymo_bucket_start_ns(i)));
        json_set(bucket, "count", json_number(counts[i]));
        json_append(buckets, bucket);
    }
    json_set(spread, "p50_ns", json_number(percentile_ns(counts, 50, max_ns)));
    json_set(spread, "p99_ns", json_number(percentile_ns(counts, 99, max_ns)));
    json_set(spread, "buckets", buckets);
    return spread;
}

static json_object *task_row(const struct report *report, size_t index)
{
    const struct task *task = &report->findings->tasks.items[report->ranking[index]];
    const struct kymo_node_histograms *counts = task->histograms;
    json_object *row = json_new();

    json_set(row, "id", json_number(task->id));
    json_set(row, "name", json_text(task->name));
    json_set(row, "idle", json_flag(task->is_idle));
    json_set(row, "runs", json_number(task->runs));
    json_set(row, "run_ns", json_number(task->run_ns));
    json_set(row, "max_run_ns", json_number(task->max_run_ns));
    json_set(row, "max_run_end_ns",
             task->max_run_ns != 0 ? json_number(task->max_run_end_ns) : NULL);
    json_set(row, "run_lengths",
             spread_object(counts != NULL ? counts->run_lengths : NULL, task->max_run_ns));
    if (report->subject->recording->is_kymo) {
        json_set(row, "wakes", json_number(task->wakes));
        json_set(row, "wake_delay_ns", json_number(task->wake_delay_ns));
        json_set(row, "max_wake_delay_ns", json_number(task->max_wake_delay_ns));
        json_set(
            row, "wake_delays",
            spread_object(counts != NULL ? counts->wake_delays : NULL, task->max_wake_delay_ns));
    }
    return with_pid(report, row);
}

static json_object *executor_row(const struct report *report, size_t index)
{
    const struct executor *executor = &report->findings->executors.items[index];

    if (executor->is_hidden)
        return NULL;

    json_object *row = json_new();
    json_object *current = NULL;

    if (executor->current != NO_INDEX) {
        current = json_new();
        json_set(current, "task", task_name(report, executor->current));
        json_set(current, "running_ns", json_number(executor->running_ns));
    }
    json_set(row, "name", json_text(executor->name));
    json_set(row, "idle_ns", json_number(executor->idle_ns));
    json_set(row, "run_ns", json_number(executor->run_ns));
    json_set(row, "interrupt_ns", json_number(executor->interrupt_ns));
    json_set(row, "overhead_ns", json_number(executor->overhead_ns));
    json_set(row, "unknown_ns", json_number(executor->unknown_ns));
    json_set(row, "runs", json_number(executor->runs));
    if (report->subject->recording->is_kymo)
        json_set(row, "unnamed_ns", json_number(executor->unnamed_ns));
    if (executor->counts_passes)
        json_set(row, "passes", json_number(executor->passes));
    json_set(row, "current", current);
    return with_pid(report, row);
}

static json_object *function_row(const struct report *report, size_t index)
{
    const struct function *function = &report->findings->functions.items[index];
    json_object *row = json_new();

    json_set(row, "function", code_text(report, function->code));
    json_set(row, "address", json_hex(function->code.address));
    json_set(row, "calls", json_number(function->calls));
    json_set(row, "self_ns", json_number(function->self_ns));
    json_set(row, "total_ns", json_number(function->total_ns));
    return with_pid(report, row);
}

static json_object *process_row(const struct report *report, size_t index)
{
    const struct notes *notes = &report->subject->recording->notes;
    json_object *row = with_pid(report, json_new());

    (void)index;
    json_set(row, "name", json_text(notes->process_name));
    json_set(row, "start_ns", json_number(notes->start_ns));
    json_set(row, "end_ns", notes->has_totals ? json_number(notes->end_ns) : NULL);
    json_set(row, "ended", json_text(process_state(notes, report->findings)));
    json_set(row, "kymo_run_ns", json_number(report->findings->self_ns));
    return row;
}

static json_object *group_row(const struct report *report, size_t index)
{
    return with_pid(report,
                    group_object(&report->subject->recording->notes.fibers.groups.items[index]));
}

static void write_fibers(const struct report *report, const struct noted_fibers *fibers)
{
    if (fibers->groups.count == 0 && fibers->last_fatal == KYMO_NO_FATAL)
        return;
    write_rows(report, "groups", fibers->groups.count, group_row);
    write_member(report, "stack_pool", with_pid(report, pool_object(&fibers->pool)));
    write_member(report, "fatal_context", json_text(fatal_class_word(fibers->last_fatal)));
}

static json_object *fatal_object(const struct report *report)
{
    const struct fatal *fatal = &report->findings->fatal;

    if (!fatal->happened)
        return NULL;

    json_object *object = json_new();
    json_object *stack = json_new_list();
    char *reason = fatal_reason(fatal);
    struct named_stack found = name_fatal_stack(report->subject);

    for (size_t i = 0; i < found.frames.count; i++)
        json_append(stack, json_text(found.frames.items[i]));
    named_stack_free(&found);
    json_set(object, "reason", json_text(reason));
    json_set(object, "code", fatal->has_code ? json_hex(fatal->code) : NULL);
    json_set(object, "task", task_name(report, fatal->task));
    json_set(object, "stack", stack);
    json_set(object, "ns", json_number(fatal->ns));
    json_set(object, "cpu", json_number(fatal->processor));
    json_set(object, "in_interrupt", json_flag(fatal->in_interrupt));
    if (fatal->signal != 0) {
        json_set(object, "tid", json_number(fatal->thread));
        json_set(object, "stack_truncated", json_flag(!found.is_whole));
    }
    free(reason);
    return with_pid(report, object);
}

static json_object *last_event_row(const struct report *report, size_t index)
{
    const struct last_event *last = &report->findings->last_events.items[index];
    json_object *row = json_new();

    json_set(row, "ns", json_number(last->event.ns));
    json_set(row, "event", json_text(event_name(report->subject->recording, last->event.number)));
    json_set(row, "data", json_hex(last->event.data));
    if (woken_name(report->subject, &last->event) != NULL)
        json_set(row, "wakes", json_text(woken_name(report->subject, &last->event)));
    add_fiber_members(row, report->subject->recording, &last->event);
    json_set(row, "task", task_name(report, last->task));
    if (report->subject->recording->notes.pid != 0)
        json_set(row, "tid", json_number(last->thread));
    return with_pid(report, row);
}

static json_object *warning_row(const struct report *report, size_t index)
{
    char *text = warning_text(&report->subject->diagnostics->warnings.items[index]);
    json_object *row = json_text(text);

    free(text);
    return row;
}

void write_json_report(const struct subject *subject, FILE *out)
{
    const struct recording *recording = subject->recording;
    const struct findings *findings = analysis_findings(subject->analysis);
    size_t tasks;
    const struct report report = {subject, findings, rank_tasks(findings, &tasks), out};
    size_t functions = findings->functions.count;

    fputs("{\n", out);
    write_member(&report, "format_version", json_number(recording->version));
    write_member(&report, "processors", json_number(recording->processor_count));
    write_member(&report, "events", json_number(recording->events));
    write_member(&report, "lost_events", json_number(recording->lost));
    write_member(&report, "duration_ns", json_number(findings->duration_ns));
    write_member(&report, "stall_threshold_ns", json_number(findings->stall_ns));
    write_stall_members(subject, out);
    write_member(&report, "long_pass_count", json_number(findings->long_passes.count));
    write_rows(&report, "long_passes", findings->long_passes.list.count, pass_row);
    write_member(&report, "long_wake_delay_count", json_number(findings->long_wakes.count));
    write_rows(&report, "long_wake_delays", findings->long_wakes.list.count, wake_row);
    write_rows(&report, "tasks", tasks, task_row);
    write_rows(&report, "executors", findings->executors.count, executor_row);
    write_rows(&report, "functions", functions < FUNCTIONS_LISTED ? functions : FUNCTIONS_LISTED,
               function_row);
    write_rows(&report, "processes", recording->notes.pid != 0, process_row);
    write_fibers(&report, &recording->notes.fibers);
    write_usage_members(subject, out);
    write_member(&report, "fatal", fatal_object(&report));
    write_rows(&report, "last_events", findings->last_events.count, last_event_row);
    /* Last, since naming addresses can add to them. */
    symbols_finish(subject->symbols);
    write_rows(&report, "warnings", subject->diagnostics->warnings.count, warning_row);
    fprintf(out, "  \"complete\": %s\n}\n", subject->diagnostics->damaged ? "false" : "true");
    free(report.ranking);
}
