/* Writes the JSON report row by row, so that many tasks need no large tree in memory. */
#include "host/export/report/report.h"

#include <stdlib.h>

void write_rows(const struct profile *first, const char *key, enum row_kind kind, size_t most,
                row_maker *make, struct json_document *out)
{
    row_list rows = gather_rows(first, kind);

    json_begin_rows(out, key);
    for (size_t i = 0; i < rows.count && i < most; i++)
        json_write_row(out, make(rows.items[i].profile, rows.items[i].index));
    json_end_rows(out);
    free(rows.items);
}

json_object *with_pid(const struct profile *profile, json_object *row)
{
    if (profile->process.pid != 0)
        json_set(row, "pid", json_number(profile->process.pid));
    return row;
}

static json_object *task_text(const struct profile *profile, uint32_t task)
{
    return json_text(task_name(profile, task));
}

static json_object *delay_row(const struct profile *profile, const struct delay *delay)
{
    json_object *row = json_new();
    json_object *shares = json_new_list();

    for (size_t i = 0; i < SHARES_KEPT && delay->shares[i].run_ns != 0; i++) {
        json_object *share = json_new();

        json_set(share, "task", task_text(profile, delay->shares[i].task));
        json_set(share, "runs", json_number(delay->shares[i].runs));
        json_set(share, "run_ns", json_number(delay->shares[i].run_ns));
        json_append(shares, share);
    }
    json_set(row, "executor", json_text(profile->executors.items[delay->executor].name));
    json_set(row, "start_ns", json_number(delay->start_ns));
    json_set(row, "duration_ns", json_number(delay->duration_ns));
    json_set(row, "filled_by", shares);
    return row;
}

static json_object *pass_row(const struct profile *profile, size_t index)
{
    const struct delay *pass = &profile->long_passes.list.items[index];
    json_object *row = delay_row(profile, pass);

    json_set(row, "runs", json_number(pass->runs));
    json_set(row, "still_running", json_flag(pass->is_open));
    return with_pid(profile, row);
}

static json_object *wake_row(const struct profile *profile, size_t index)
{
    const struct delay *wake = &profile->long_wakes.list.items[index];
    json_object *row = delay_row(profile, wake);

    json_set(row, "filled_by_is_estimate", json_flag(wake->is_estimate));
    json_set(row, "task", task_text(profile, wake->task));
    json_set(row, "still_open", json_flag(wake->is_open));
    json_set(row, "woken_by", task_text(profile, wake->waker));
    return with_pid(profile, row);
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

static json_object *task_row(const struct profile *profile, size_t index)
{
    const struct task *task = &profile->tasks.items[index];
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
    if (task->stack_bytes != 0) {
        json_set(row, "stack_bytes", json_number(task->stack_bytes));
        json_set(row, "stack_unused_bytes", json_number(task->stack_unused));
    }
    json_set(row, "run_lengths",
             spread_object(counts != NULL ? counts->run_lengths : NULL, task->max_run_ns));
    if (profile->target.is_kymo) {
        json_set(row, "wakes", json_number(task->wakes));
        json_set(row, "wake_delay_ns", json_number(task->wake_delay_ns));
        json_set(row, "max_wake_delay_ns", json_number(task->max_wake_delay_ns));
        json_set(
            row, "wake_delays",
            spread_object(counts != NULL ? counts->wake_delays : NULL, task->max_wake_delay_ns));
    }
    return with_pid(profile, row);
}

static json_object *executor_row(const struct profile *profile, size_t index)
{
    const struct executor *executor = &profile->executors.items[index];
    json_object *row = json_new();
    json_object *current = NULL;

    if (executor->current != NO_INDEX) {
        current = json_new();
        json_set(current, "task", task_text(profile, executor->current));
        json_set(current, "running_ns", json_number(executor->running_ns));
        if (profile->target.is_firmware || profile->process.pid != 0)
            json_set(current, "at_least", json_flag(is_end_undated(profile)));
    }
    json_set(row, "name", json_text(executor->name));
    json_set(row, "idle_ns", json_number(executor->idle_ns));
    json_set(row, "run_ns", json_number(executor->run_ns));
    json_set(row, "interrupt_ns", json_number(executor->interrupt_ns));
    json_set(row, "overhead_ns", json_number(executor->overhead_ns));
    json_set(row, "unknown_ns", json_number(executor->unknown_ns));
    json_set(row, "runs", json_number(executor->runs));
    if (profile->target.is_kymo)
        json_set(row, "unnamed_ns", json_number(executor->unnamed_ns));
    if (executor->counts_passes)
        json_set(row, "passes", json_number(executor->passes));
    json_set(row, "current", current);
    return with_pid(profile, row);
}

static json_object *function_row(const struct profile *profile, size_t index)
{
    const struct function *function = &profile->functions.items[index];
    json_object *row = json_new();

    json_set(row, "function", json_text(frame_text(function->frame).text));
    json_set(row, "address", json_hex(function->code.address));
    json_set(row, "calls", json_number(function->calls));
    json_set(row, "self_ns", json_number(function->self_ns));
    json_set(row, "total_ns", json_number(function->total_ns));
    return with_pid(profile, row);
}

/* The report has one pool and one fatal class, so each comes from the first process with one. */
static void write_fibers(const struct profile *first, struct json_document *out)
{
    const struct profile *owner = NULL;
    uint64_t fatal_class = KYMO_NO_FATAL;

    for (const struct profile *profile = first; profile != NULL; profile = profile->next) {
        const struct fibers *fibers = &profile->process.fibers;

        if (fatal_class == KYMO_NO_FATAL)
            fatal_class = fibers->last_fatal;
        if (owner == NULL && (fibers->groups.count != 0 || fibers->last_fatal != KYMO_NO_FATAL))
            owner = profile;
    }
    if (owner == NULL)
        return;
    write_rows(first, "groups", FIBER_GROUP_ROWS, SIZE_MAX, fiber_group_object, out);
    json_write_member(out, "stack_pool", with_pid(owner, pool_object(&owner->process.fibers.pool)));
    json_write_member(out, "fatal_context", json_text(fatal_class_word(fatal_class)));
}

static json_object *last_event_row(const struct profile *profile, size_t index)
{
    const struct last_event *last = &profile->last_events.items[index];
    json_object *row = json_new();

    json_set(row, "ns", json_number(last->event.ns));
    json_set(row, "event", json_text(last->name));
    json_set(row, "data", json_hex(last->event.data));
    if (woken_name(profile, &last->event) != NULL)
        json_set(row, "wakes", json_text(woken_name(profile, &last->event)));
    add_fiber_members(row, &profile->target, &last->event);
    json_set(row, "task", task_text(profile, last->task));
    if (profile->process.pid != 0)
        json_set(row, "tid", json_number(last->thread));
    return with_pid(profile, row);
}

void write_warnings(const struct diagnostics *diagnostics, struct json_document *out)
{
    json_begin_rows(out, "warnings");
    for (size_t i = 0; i < diagnostics->warnings.count; i++) {
        char *text = warning_text(&diagnostics->warnings.items[i]);

        json_write_row(out, json_text(text));
        free(text);
    }
    json_end_rows(out);
}

static json_object *range_object(struct time_range range)
{
    json_object *object = json_new();

    json_set(object, "since_ns", range.first_ns != 0 ? json_number(range.first_ns) : NULL);
    json_set(object, "until_ns", range.last_ns != UINT64_MAX ? json_number(range.last_ns) : NULL);
    return object;
}

static json_object *outside_object(const struct observation *outside)
{
    json_object *object = json_new();

    json_set(object, "means", json_text(outside->has_breakpoints ? "breakpoints" : "proc"));
    json_set(object, "reason", json_text(outside->has_breakpoints ? NULL : outside->reason));
    json_set(object, "precision_ns", json_number(outside->precision_ns));
    json_set(object, "undecided_ns", json_number(outside->undecided_ns));
    return object;
}

void write_json_report(const struct profile *profile, const struct diagnostics *diagnostics,
                       size_t list_bytes_max, FILE *file)
{
    struct json_document *out =
        &(struct json_document){.out = file, .list_bytes_max = list_bytes_max};
    const struct process_sums sums = sum_processes(profile);
    const struct profile *dead = most_severe_death(profile);

    fputs("{\n", file);
    json_write_member(out, "format_version", json_number(profile->target.format_version));
    json_write_member(out, "host", json_text(profile->process.host));
    json_write_member(out, "start_time", json_time(start_time(profile)));
    json_write_member(out, "processors", json_number(sums.processors));
    json_write_member(out, "events", json_number(sums.events));
    json_write_member(out, "lost_events", json_number(sums.lost));
    json_write_member(out, "duration_ns", json_number(sums.duration_ns));
    if (!is_all_time(profile->asked_range))
        json_write_member(out, "range", range_object(profile->asked_range));
    json_write_member(out, "stall_threshold_ns", json_number(profile->stall_ns));
    write_stall_members(profile, out);
    write_scheduling_members(profile, out);
    json_write_member(out, "long_pass_count", json_number(sums.long_passes));
    write_rows(profile, "long_passes", PASS_ROWS, DELAYS_KEPT, pass_row, out);
    json_write_member(out, "long_wake_delay_count", json_number(sums.long_wakes));
    write_rows(profile, "long_wake_delays", WAKE_ROWS, DELAYS_KEPT, wake_row, out);
    write_rows(profile, "tasks", TASK_ROWS, SIZE_MAX, task_row, out);
    write_rows(profile, "executors", EXECUTOR_ROWS, SIZE_MAX, executor_row, out);
    write_rows(profile, "functions", FUNCTION_ROWS, FUNCTIONS_NAMED, function_row, out);
    write_rows(profile, "processes", PROCESS_ROWS, SIZE_MAX, process_object, out);
    if (sums.left_out_processes != 0)
        json_write_member(out, "processes_left_out", json_number(sums.left_out_processes));
    if (sums.unwatched_processes != 0)
        json_write_member(out, "processes_unwatched", json_number(sums.unwatched_processes));
    if (sums.outside.precision_ns != 0)
        json_write_member(out, "from_outside", outside_object(&sums.outside));
    write_fibers(profile, out);
    write_usage_members(profile, out);
    if (profile->target.is_firmware)
        json_write_member(out, "target_state", json_text(firmware_state(profile)));
    json_write_member(out, "fatal", dead != NULL ? fatal_object(dead) : NULL);
    write_rows(profile, "last_events", LAST_EVENT_ROWS, SIZE_MAX, last_event_row, out);
    write_warnings(diagnostics, out);
    if (out->rows_left_out != NULL)
        json_write_member(out, "rows_left_out", out->rows_left_out);
    fprintf(file, "  \"complete\": %s\n}\n", diagnostics->damaged ? "false" : "true");
}
