/* The families of metrics, and their text. */
#include "host/util/text.h"
#include "host/export/metrics/metrics.h"

#include <inttypes.h>
#include <string.h>

struct family;

/* Writes one process's series of a family. */
typedef void series_writer(const struct family *family, const struct metric_process *process,
                           FILE *out);

struct family {
    const char *name;
    const char *type;
    const char *help;
    series_writer *write;
    /* Which of a row's figures, where the writer serves several families. */
    unsigned figure;
};

/* Leaves the labels open for more. */
static void begin_series(const struct family *family, const char *suffix,
                         const struct metric_process *process, FILE *out)
{
    fprintf(out, "%s%s{%s", family->name, suffix, process->labels);
}

static void add_label(const char *name, const char *value, FILE *out)
{
    fprintf(out, ",%s=\"%s\"", name, value);
}

static void end_with_count(uint64_t count, FILE *out)
{
    fprintf(out, "} %" PRIu64 "\n", count);
}

static void end_with_seconds(uint64_t ns, FILE *out)
{
    fprintf(out, "} %s\n", seconds_text(ns).text);
}

static void write_rows(const struct family *family, const struct metric_process *process,
                       const char *kind, const metric_rows *rows, FILE *out)
{
    bool is_time = strstr(family->name, "_seconds") != NULL;

    for (size_t i = 0; i < rows->count; i++) {
        begin_series(family, "", process, out);
        add_label(kind, rows->items[i].label, out);
        (is_time ? end_with_seconds : end_with_count)(rows->items[i].shown[family->figure], out);
    }
}

static void write_executors(const struct family *family, const struct metric_process *process,
                            FILE *out)
{
    write_rows(family, process, "executor", &process->figures.executors, out);
}

static void write_tasks(const struct family *family, const struct metric_process *process,
                        FILE *out)
{
    write_rows(family, process, "task", &process->figures.tasks, out);
}

static void write_causes(const struct family *family, const struct metric_process *process,
                         FILE *out)
{
    write_rows(family, process, "cause", &process->figures.causes, out);
}

static void write_functions(const struct family *family, const struct metric_process *process,
                            FILE *out)
{
    write_rows(family, process, "function", &process->figures.functions, out);
}

static void write_modes(const struct family *family, const struct metric_process *process,
                        FILE *out)
{
    static const char *const modes[] = {
        [EXECUTOR_IDLE_NS] = "idle",
        [EXECUTOR_RUN_NS] = "run",
        [EXECUTOR_INTERRUPT_NS] = "interrupt",
        [EXECUTOR_OVERHEAD_NS] = "overhead",
    };

    for (size_t i = 0; i < process->figures.executors.count; i++) {
        const struct metric_row *row = &process->figures.executors.items[i];

        for (size_t mode = 0; mode < COUNT_OF(modes); mode++) {
            begin_series(family, "", process, out);
            add_label("executor", row->label, out);
            add_label("mode", modes[mode], out);
            end_with_seconds(row->shown[mode], out);
        }
    }
}

static void write_open_runs(const struct family *family, const struct metric_process *process,
                            FILE *out)
{
    for (size_t i = 0; i < process->figures.executors.count; i++) {
        const struct metric_row *row = &process->figures.executors.items[i];

        if (row->open_task == NULL)
            continue;
        begin_series(family, "", process, out);
        add_label("executor", row->label, out);
        add_label("task", row->open_task, out);
        end_with_seconds(row->open_ns, out);
    }
}

static void write_histograms(const struct family *family, const struct metric_process *process,
                             FILE *out)
{
    unsigned sum = family->figure == TASK_RUN_BUCKETS ? TASK_RUN_NS : TASK_WAKE_DELAY_NS;

    for (size_t i = 0; i < process->figures.tasks.count; i++) {
        const struct metric_row *row = &process->figures.tasks.items[i];
        uint64_t count = 0;

        for (unsigned bound = 0; bound <= METRIC_BOUNDS; bound++) {
            count += row->shown[family->figure + bound];
            begin_series(family, "_bucket", process, out);
            add_label("task", row->label, out);
            add_label("le",
                      bound < METRIC_BOUNDS ? seconds_text(metric_bounds_ns[bound]).text : "+Inf",
                      out);
            end_with_count(count, out);
        }
        begin_series(family, "_sum", process, out);
        add_label("task", row->label, out);
        end_with_seconds(row->shown[sum], out);
        begin_series(family, "_count", process, out);
        add_label("task", row->label, out);
        end_with_count(count, out);
    }
}

static void write_stopped(const struct family *family, const struct metric_process *process,
                          FILE *out)
{
    begin_series(family, "", process, out);
    end_with_count(process->is_stopped, out);
}

static void write_long_delays(const struct family *family, const struct metric_process *process,
                              FILE *out)
{
    const struct process_figures *figures = &process->figures;

    begin_series(family, "", process, out);
    end_with_count(family->figure == KYMO_LONG_PASSES ? figures->long_passes : figures->long_wakes,
                   out);
}

static void write_limits_hit(const struct family *family, const struct metric_process *process,
                             FILE *out)
{
    for (enum kymo_shortfall kind = 0; kind < KYMO_SHORTFALL_KINDS; kind++) {
        begin_series(family, "", process, out);
        add_label("kind", limit_key(kind), out);
        end_with_count(process->figures.limits_hit[kind], out);
    }
}

static const struct family families[] = {
    {"kymo_process_stopped", "gauge", "1 if a signal or a debugger has stopped it, 0 if it runs.",
     write_stopped, 0},
    {"kymo_process_long_passes_total", "counter", "Passes that lasted over 50 ms.",
     write_long_delays, KYMO_LONG_PASSES},
    {"kymo_process_long_wake_delays_total", "counter", "Wake delays that lasted over 50 ms.",
     write_long_delays, KYMO_LONG_WAITS},
    {"kymo_process_shortfalls_total", "counter", "Times that the recorder could not keep a figure.",
     write_limits_hit, 0},
    {"kymo_executor_seconds_total", "counter", "Time in each mode, up to now.", write_modes, 0},
    {"kymo_executor_unnamed_seconds_total", "counter", "Time in ended runs of tasks with no node.",
     write_executors, EXECUTOR_UNNAMED_NS},
    {"kymo_executor_runs_total", "counter", "Runs that have ended.", write_executors,
     EXECUTOR_RUNS},
    {"kymo_executor_passes_total", "counter", "Passes over the ready tasks.", write_executors,
     EXECUTOR_PASSES},
    {"kymo_executor_stalls_total", "counter", "Ended runs that lasted over 50 ms.", write_executors,
     EXECUTOR_STALLS},
    {"kymo_executor_open_run_seconds", "gauge", "The length so far of the run that is open now.",
     write_open_runs, 0},
    {"kymo_stall_seconds_total", "counter", "Time in ended stalls, by their cause.", write_causes,
     0},
    {"kymo_function_stall_seconds_total", "counter",
     "Time in ended stalls, by the program's own function.", write_functions, 0},
    {"kymo_task_run_seconds_total", "counter", "Time in runs that have ended.", write_tasks,
     TASK_RUN_NS},
    {"kymo_task_runs_total", "counter", "Runs that have ended.", write_tasks, TASK_RUNS},
    {"kymo_task_longest_run_seconds", "gauge", "The longest run that has ended.", write_tasks,
     TASK_MAX_RUN_NS},
    {"kymo_task_longest_wake_delay_seconds", "gauge", "The longest time from a wake to its run.",
     write_tasks, TASK_MAX_WAKE_DELAY_NS},
    {"kymo_task_run_length_seconds", "histogram", "Lengths of runs that have ended.",
     write_histograms, TASK_RUN_BUCKETS},
    {"kymo_task_wake_delay_seconds", "histogram", "Times from a wake to its run.", write_histograms,
     TASK_WAKE_BUCKETS},
};

void write_metric_heading(const char *name, const char *type, const char *help, FILE *out)
{
    fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void write_region_count(const char *state, uint64_t count, FILE *out)
{
    fprintf(out, "kymo_regions{state=\"%s\"", state);
    end_with_count(count, out);
}

void metrics_write(const struct metrics *metrics, FILE *out)
{
    write_metric_heading("kymo_regions", "gauge", "Region files, by the state of their process.",
                         out);
    for (enum kymo_ending ending = 0; ending <= KYMO_ENDINGS; ending++) {
        if (ending != KYMO_ENDING_SAVED)
            write_region_count(ending_word(ending), metrics->regions[ending], out);
    }
    write_region_count("unreadable", metrics->unreadable_regions, out);
    write_metric_heading("kymo_omitted_processes", "gauge",
                         "Live processes that are past the bound, and have no series.", out);
    fprintf(out, "kymo_omitted_processes %" PRIu64 "\n", metrics->omitted_processes);
    for (const struct family *family = families; family < families + COUNT_OF(families); family++) {
        write_metric_heading(family->name, family->type, family->help, out);
        for (size_t i = 0; i < metrics->processes.count; i++) {
            if (metrics->processes.items[i].is_read)
                family->write(family, &metrics->processes.items[i], out);
        }
    }
    write_fiber_metrics(metrics, out);
}
