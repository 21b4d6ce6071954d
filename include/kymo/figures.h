/*
 * Reading the totals from inside the program. They count from kymo_start, and never wrap.
 *
 * Everything here is safe in any thread, signal handler or interrupt. It takes no lock, and never
 * waits for an executor. `size` is sizeof *out. Errors: -EINVAL for NULL or a size that the library
 * does not know; -ENODATA when not recording; -EAGAIN if the figures changed under every one of
 * many tries. A build without KYMO_WITH_ACCOUNTING has none of these.
 */
#ifndef KYMO_FIGURES_H
#define KYMO_FIGURES_H

#include <kymo/account.h>

/* Two buckets for each doubling, from 16 ns to 51 s. */
#define KYMO_HISTOGRAM_BUCKETS 64u

/* The least length in a bucket. The last bucket also has all that are longer. */
KYMO_INLINE uint64_t kymo_bucket_start_ns(unsigned bucket)
{
    return bucket < 2 ? bucket * 16u : (uint64_t)(2 + bucket % 2) << (bucket / 2 + 3);
}

/* A node's totals over the runs that have ended, on all executors. */
struct kymo_node_figures {
    uint64_t runs;
    uint64_t run_ns;
    uint64_t max_run_ns;
    /* When the longest run ended: the uptime, which on Linux is CLOCK_MONOTONIC. */
    uint64_t max_run_end_ns;
    /* The runs that followed kymo_on_wake, and their delays. */
    uint64_t wakes;
    uint64_t wake_delay_ns;
    uint64_t max_wake_delay_ns;
};

/* No count is torn, but a run that ends during the read may be here and not yet in the figures. */
struct kymo_node_histograms {
    uint64_t run_lengths[KYMO_HISTOGRAM_BUCKETS];
    uint64_t wake_delays[KYMO_HISTOGRAM_BUCKETS];
};

/* An executor's totals up to now, including the run or idle time that is in progress. */
struct kymo_executor_figures {
    /* The time since its first hook. It is exactly the sum of the next four. */
    uint64_t window_ns;
    uint64_t idle_ns;
    uint64_t run_ns;
    uint64_t interrupt_ns;
    uint64_t overhead_ns;
    /* The part of run_ns that was of tasks with no node. */
    uint64_t unnamed_ns;
    uint64_t runs;
    uint64_t passes;
};

struct kymo_running_task {
    uintptr_t task;
    kymo_node *node;
    /* The run's length so far, without the time that it was preempted. */
    uint64_t running_ns;
};

KYMO_API int kymo_node_read(const kymo_node *node, struct kymo_node_figures *out, size_t size);
/* Also -ENODATA on firmware without KYMO_HISTOGRAMS. */
KYMO_API int kymo_node_read_histograms(const kymo_node *node, struct kymo_node_histograms *out,
                                       size_t size);
KYMO_API int kymo_executor_read(const kymo_executor *executor, struct kymo_executor_figures *out,
                                size_t size);

/* Gives the task that the executor is running. Errors: also -ESRCH if it is not in a run. */
KYMO_API int kymo_current_task(const kymo_executor *executor, struct kymo_running_task *out,
                               size_t size);

/* The same, and -ESRCH too unless the run has lasted longer than `threshold_ns`. */
KYMO_API int kymo_stalled_task(const kymo_executor *executor, uint64_t threshold_ns,
                               struct kymo_running_task *out, size_t size);

#endif
