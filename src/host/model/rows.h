/* Sums and ordered rows over all the processes of a recording. */
#ifndef KYMO_HOST_MODEL_ROWS_H
#define KYMO_HOST_MODEL_ROWS_H

#include "host/model/profile.h"

struct process_sums {
    /* The largest count of any one process. */
    uint32_t processors;
    uint64_t events_of_all_time;
    /* With a range, these two are valid only once the events have been replayed. */
    uint64_t events;
    uint64_t lost;
    uint64_t left_out_processes;
    uint64_t unwatched_processes;
    /* Of those that were watched from outside: the worst precision, and all undecided time. */
    struct observation outside;
    /* `life_ns` runs from the first start to the last end. It is valid only with `has_totals`. */
    bool has_totals;
    uint64_t life_ns;

    /* These need finished analyses. */
    uint64_t duration_ns;
    uint64_t stalls;
    uint64_t left_out_stalls;
    uint32_t stack_problems;
    uint64_t long_passes;
    uint64_t long_wakes;
    uint64_t problems;
    uint64_t self_ns;
};

struct process_sums sum_processes(const struct profile *first);

/* The time that the stalls were counted over. */
static inline uint64_t watched_time(const struct process_sums *sums)
{
    return sums->has_totals ? sums->life_ns : sums->duration_ns;
}

/* Whether any process had an executor that could have stalled. */
bool has_watched_loop(const struct profile *first);

/* The range that timelines draw: from the first event or start to the last end. */
struct time_range drawn_range(const struct profile *first);

/* Rows are sorted by length or time where they have one, and else keep the profile's order. */
enum row_kind {
    /* The worst STALLS_KEPT. */
    STALL_ROWS,
    PASS_ROWS,
    WAKE_ROWS,
    PROBLEM_ROWS,
    /* The most urgent first. */
    FINAL_STATE_ROWS,
    INTERRUPT_ROWS,
    /* The tasks in use, longest run time first. */
    TASK_ROWS,
    /* The executors that are not hidden. */
    EXECUTOR_ROWS,
    FUNCTION_ROWS,
    LAST_EVENT_ROWS,
    FIBER_GROUP_ROWS,
    /* Lock rows are mutexes and rwlocks. Condition rows are conditions and semaphores. */
    LOCK_ROWS,
    CONDITION_ROWS,
    PROCESS_ROWS
};

struct row {
    const struct profile *profile;
    /* The index in the profile's list of that kind. */
    size_t index;
    /* Heavier rows come first. */
    uint64_t weight;
};

typedef LIST(struct row) row_list;

/* The caller frees the items. */
row_list gather_rows(const struct profile *first, enum row_kind kind);

/* Sorts by weight, heaviest first, and then by process and index. */
void sort_rows(row_list *rows);

static inline const struct stall *stall_of(const struct row *row)
{
    return &row->profile->stalls.items[row->index];
}

/* The interpreter's name for the stall's task if it has one, and else the recorder's. */
static inline const char *stall_task_name(const struct profile *profile, const struct stall *stall)
{
    const char *name = stall->task != NULL ? stall->task : task_name(profile, stall->run.task);

    return name != NULL ? name : "(other)";
}

/* The time of day at which the first process began, or 0. */
static inline uint64_t start_time(const struct profile *first)
{
    return time_of_day(&first->process.clocks, first->process.start_ns);
}

/* The stall groups, from all processes, that have the same task name, cause, call and trunk. */
struct merged_group {
    /* These three describe the longest stall that has exactly that trunk. */
    const struct profile *profile;
    const char *task;
    const struct stall *example;
    uint64_t count;
    uint64_t total_ns;
    uint64_t longest_ns;
};

typedef LIST(struct merged_group) merged_groups;

/* Returns the groups, largest total first. The caller frees the items. */
merged_groups merge_stall_groups(const struct profile *first);

#endif
