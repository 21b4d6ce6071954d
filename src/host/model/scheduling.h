/* What a profile says of waits, of a preemptive kernel's tasks, and of interrupts. */
#ifndef KYMO_HOST_MODEL_SCHEDULING_H
#define KYMO_HOST_MODEL_SCHEDULING_H

#include "format/task_tables.h"

#include <stdbool.h>

/* In place of a task in a share. An interrupt's is the first plus its position in the profile. */
enum {
    SHARE_OF_INTERRUPT = 0x7f000000,
    SHARE_OF_IDLE = 0x7ff00000,
    SHARE_OF_OVERHEAD,
    /* Interrupts, of which the recording no longer says which. */
    SHARE_OF_INTERRUPTS,
    /* The sum of the shares that are too small to be listed. */
    SHARE_OF_OTHERS,
    SHARE_OF_UNKNOWN
};

static inline bool is_interrupt_share(uint32_t task)
{
    return task >= SHARE_OF_INTERRUPT && task < SHARE_OF_IDLE;
}

/* One task's share of a long pass, a wake delay or a problem. */
struct task_share {
    uint32_t task;
    /* Zero where it is not known. */
    uint64_t runs;
    uint64_t run_ns;
};

/* Lists of shares are largest first, and their unused entries have no time. */
#define SHARES_KEPT 6u

#define PROBLEMS_KEPT 200u

enum problem_kind {
    PROBLEM_STARVED,
    PROBLEM_DEADLOCK,
    PROBLEM_INVERSION,
    PROBLEM_MISSED_DEADLINE
};

struct problem {
    enum problem_kind kind;
    /* The task that suffered, and the one that held its lock or NO_INDEX. */
    uint32_t task;
    uint32_t holder;
    /* The name of that lock, or NULL. */
    char *object;
    uint64_t start_ns;
    uint64_t duration_ns;
    uint64_t deadline_ns;
    bool is_open;
    /* The events of some of its time are gone. */
    bool is_estimate;
    struct task_share blamed[SHARES_KEPT];
};

/* Problems are listed by this: first those that are still open, and then the longest. */
static inline uint64_t weight_of(const struct problem *problem)
{
    return problem->duration_ns | (uint64_t)problem->is_open << 63;
}

enum task_activity {
    TASK_RUNNING,
    TASK_READY,
    TASK_BLOCKED,
    /* It has no priority, and nothing has woken it. */
    TASK_DORMANT
};

/* From a set of enum kymo_entry_flag. */
static inline enum task_activity activity_of(uint32_t flags)
{
    return flags & KYMO_ENTRY_RUNS         ? TASK_RUNNING
           : flags & KYMO_ENTRY_IS_BLOCKED ? TASK_BLOCKED
           : kymo_is_ready(flags)          ? TASK_READY
                                           : TASK_DORMANT;
}

static inline const char *activity_word(enum task_activity activity)
{
    return activity == TASK_RUNNING ? "running" : activity == TASK_READY ? "ready" : "blocked";
}

/* What a task with a priority was doing at the end. */
struct final_state {
    uint32_t task;
    int32_t priority;
    enum task_activity activity;
    uint64_t duration_ns;
    /* What it was blocked on, or NULL; and who held that, or NO_INDEX. */
    char *object;
    uint32_t holder;
};

/* Its times are without those of the interrupts and runs inside it. */
struct interrupt {
    uint64_t vector;
    char *name;
    uint64_t count;
    uint64_t total_ns;
    uint64_t max_ns;
};

struct kernel_heap {
    uint64_t bytes;
    uint64_t peak_bytes;
    uint64_t failures;
};

#endif
