/* One process's figures under a bounded set of labels, kept from scrape to scrape. */
#ifndef KYMO_HOST_METRICS_FIGURES_H
#define KYMO_HOST_METRICS_FIGURES_H

#include "host/model/profile.h"

/* Names with series of their own in one process, besides "(other)". */
#define METRIC_EXECUTORS_MAX 64u
#define METRIC_TASKS_MAX 100u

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
    /* The most that any sample had. Prometheus would take the least dip for a restart. */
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
    struct fibers fibers;
    uint64_t long_passes;
    uint64_t long_wakes;
    uint64_t shortfalls[KYMO_SHORTFALL_KINDS];
};

/* What goes between a label's quotes for this text. The caller frees the result. */
char *label_value(const char *text);

void process_figures_update(struct process_figures *figures, const struct profile *profile);
void process_figures_free(struct process_figures *figures);

#endif
