/* The rows and sums of a report, over all the processes of a recording. */
#ifndef KYMO_HOST_REPORT_ROWS_H
#define KYMO_HOST_REPORT_ROWS_H

#include "host/profile/session.h"
#include "host/util/table.h"

struct process_sums {
    /* The most that one has. */
    uint32_t processors;
    uint64_t events_of_all_time;
    /* In a cut, these two need a walk. */
    uint64_t events;
    uint64_t lost;
    uint64_t left_out_processes;
    uint64_t unwatched_processes;
    /* From the first start to the last end, where all have totals and none is cut. */
    bool has_totals;
    uint64_t life_ns;

    /* These need finished analyses. */
    uint64_t duration_ns;
    uint64_t stalls;
    uint64_t left_out_stalls;
    uint64_t long_passes;
    uint64_t long_wakes;
    uint64_t self_ns;
};

struct process_sums sum_processes(const struct session *first);

/* From the first event or start to the last end, within the range. It needs finished analyses. */
struct time_range drawn_range(const struct session *first);

/* Each is in the order of its list in the profile, merged by length or time where that has one. */
enum row_kind {
    PASS_ROWS,
    WAKE_ROWS,
    /* Those in use, by falling run time. */
    TASK_ROWS,
    /* Those that are not hidden. */
    EXECUTOR_ROWS,
    FUNCTION_ROWS,
    LAST_EVENT_ROWS,
    GROUP_ROWS,
    PROCESS_ROWS
};

struct row {
    const struct session *process;
    const struct profile *profile;
    /* In the process's list of that kind. */
    size_t index;
    /* Heavier rows come first. */
    uint64_t weight;
};

typedef LIST(struct row) row_list;

/* The caller frees the items. */
row_list gather_rows(const struct session *first, enum row_kind kind);

/* By falling weight, then by process and index. */
void sort_rows(row_list *rows);

/* "nginx, pid 42". The caller frees it. */
char *process_label(const struct session *process);

/*
 * A table that begins with a column of pids if there are several processes. `alignments` has that
 * column either way, and `headings` does not.
 */
struct table table_of_processes(const struct session *first, const char *alignments,
                                const char *headings);

/* Begins a row of such a table. */
void table_add_pid(struct table *table, const struct session *process);

#endif
