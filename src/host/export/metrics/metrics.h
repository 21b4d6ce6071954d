/* Every live process of this user, or for root of any, as Prometheus metrics, under a bounded set
 * of labels. */
#ifndef KYMO_HOST_EXPORT_METRICS_METRICS_H
#define KYMO_HOST_EXPORT_METRICS_METRICS_H

#include "host/model/profile.h"
#include "host/util/diagnostics.h"

#include <stdio.h>
#include <sys/types.h>

/* The most names that get a series of their own in one process, besides "(other)". */
#define METRIC_EXECUTORS_MAX 64u
#define METRIC_TASKS_MAX 100u
#define METRIC_FUNCTIONS_MAX 32u

#define METRIC_BOUNDS 8u

/* Each is a kymo_bucket_start_ns, so no count is an estimate. */
extern const uint64_t metric_bounds_ns[METRIC_BOUNDS];

enum executor_figure {
    EXECUTOR_IDLE_NS,
    EXECUTOR_RUN_NS,
    EXECUTOR_INTERRUPT_NS,
    EXECUTOR_OVERHEAD_NS,
    EXECUTOR_UNNAMED_NS,
    EXECUTOR_RUNS,
    EXECUTOR_PASSES,
    EXECUTOR_STALLS
};

enum task_figure {
    TASK_RUN_NS,
    TASK_RUNS,
    TASK_MAX_RUN_NS,
    TASK_WAKE_DELAY_NS,
    TASK_MAX_WAKE_DELAY_NS,
    /* The count between each bound and the one before, and then the count past the last. */
    TASK_RUN_BUCKETS,
    TASK_WAKE_BUCKETS = TASK_RUN_BUCKETS + METRIC_BOUNDS + 1,
    ROW_FIGURES = TASK_WAKE_BUCKETS + METRIC_BOUNDS + 1
};

/* All the executors, or all the tasks, that have one label. */
struct metric_row {
    /* Escaped, as is every label here. */
    char *label;
    uint64_t sampled[ROW_FIGURES];
    /* The highest value so far. Prometheus would take any decrease for a restart. */
    uint64_t shown[ROW_FIGURES];
    /* For executors: the task of the longest open run, or NULL. */
    char *open_task;
    uint64_t open_ns;
};

typedef LIST(struct metric_row) metric_rows;

/* It starts as zeros. */
struct process_figures {
    metric_rows executors;
    metric_rows tasks;
    /* The first figure of each is the time of stalls. */
    metric_rows causes;
    metric_rows functions;
    struct fibers fibers;
    uint64_t long_passes;
    uint64_t long_wakes;
    uint64_t limits_hit[KYMO_SHORTFALL_KINDS];
};

/* What goes between a label's quotes for this text. The caller frees the result. */
char *label_value(const char *text);

void process_figures_update(struct process_figures *figures, const struct profile *profile);
void process_figures_free(struct process_figures *figures);

#define METRIC_PROCESSES_MAX 64u

struct metric_process {
    /* The region file's name without its suffix. Unlike a pid, it is never reused. */
    char *region;
    uid_t owner;
    /* The labels that identify the process, already formatted. */
    char *labels;
    /* Whether the latest collection found its file, and could read it. */
    bool is_listed;
    bool is_read;
    bool is_stopped;
    struct process_figures figures;
};

/* It starts as zeros. */
struct metrics {
    LIST(struct metric_process) processes;
    /* Indexed by the result of watch_ending. */
    uint64_t regions[KYMO_ENDINGS + 1];
    uint64_t unreadable_regions;
    uint64_t omitted_processes;
};

/* Reads the regions afresh, with a warning for each that it cannot. One thread at a time. */
void metrics_collect(struct metrics *metrics, struct diagnostics *diagnostics);

/* In version 0.0.4 of Prometheus's text format. */
void metrics_write(const struct metrics *metrics, FILE *out);

void metrics_free(struct metrics *metrics);

/* Parts of metrics_write. The second writes nothing unless a process has fibers. */
void write_metric_heading(const char *name, const char *type, const char *help, FILE *out);
void write_fiber_metrics(const struct metrics *metrics, FILE *out);

#endif
