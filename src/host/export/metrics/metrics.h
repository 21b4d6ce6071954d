/* Every live process of this user, as Prometheus metrics. */
#ifndef KYMO_HOST_METRICS_H
#define KYMO_HOST_METRICS_H

#include "host/export/metrics/figures.h"
#include "host/util/diagnostics.h"

#include <stdio.h>

#define METRIC_PROCESSES_MAX 64u

struct metric_process {
    /* Its file's name without the suffix. Unlike a pid, that is of one recording for good. */
    char *region;
    /* All that tell it apart, as they are written. */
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
    /* By watch_ending. */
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
