/* A stall with its samples, and groups of similar stalls. */
#ifndef KYMO_HOST_MODEL_STALL_H
#define KYMO_HOST_MODEL_STALL_H

#include "host/model/frame.h"

/* One turn of a task on an executor. */
struct run {
    uint32_t task;
    uint32_t executor;
    uint64_t start_ns;
    uint64_t end_ns;
    /* The run's length without the time for which it was preempted. */
    uint64_t duration_ns;
    /* The thread's id, or the id that the program gave to the hook. */
    uint64_t task_id;
    /* It had not ended when it was last seen. */
    bool is_open;
};

/*
 * An executor's runs never overlap, so the executor and any instant inside a run identify that run.
 * This also holds between two views of it, of which one was taken before it ended.
 */
bool is_same_run(const struct run *one, const struct run *other);

/* Whether elapsed time exceeds a run's own time by more than clock drift can explain. */
static inline bool differ_by_preemption(uint64_t elapsed_ns, uint64_t own_ns)
{
    return elapsed_ns > own_ns + own_ns / 1024 + 1000;
}

/* Recordings store these values. */
enum cause {
    CAUSE_UNKNOWN,
    CAUSE_COMPUTING,
    CAUSE_BLOCKED,
    CAUSE_DESCHEDULED,
    CAUSES
};

/* The name of a system call, or "page fault". It is empty unless the thread was blocked. */
struct call_name {
    char text[32];
};

/* A set of samples fits in a word, with a bit for each. */
#define STALL_SAMPLES_MAX 64u

struct sample {
    /* The part of the stall that it stands for. */
    uint64_t weight_ns;
    enum cause state;
    struct call_name call;
    /* Never NULL. */
    const struct stack *stack;
};

/* Recordings store these values. */
enum wait_kind {
    WAIT_NONE,
    WAIT_FILE,
    WAIT_SOCKET,
    WAIT_PIPE,
    WAIT_LOCK,
    WAIT_GIL,
    WAIT_THREAD,
    WAIT_PROCESS,
    WAIT_TIMER,
    WAIT_KINDS
};

/* What a blocked thread waited for. */
struct wait {
    enum wait_kind kind;
    /* These may be NULL. The stack is that of the thread that was waited for. */
    char *name;
    const struct stack *stack;
};

/* A stall that was not sampled has only `run` set. */
struct stall {
    struct run run;
    /* It is time after a wait that is not known to be a run, such as shutdown. */
    bool is_between_runs;
    /* Only its stack showed it to be a run, so it is in neither the events nor the totals. */
    bool is_unbilled;
    /* The time of each cause. All are 0 if that is not known. */
    uint64_t cause_ns[CAUSES];
    /* The cause with the most time, and its most typical call and stack. */
    enum cause cause;
    struct call_name call;
    const struct stack *stack;
    struct wait waiting_for;
    /* The interpreter's name for the task, and the test that was running. Each may be NULL. */
    char *task;
    char *test;
    /* How many samples were taken, and the distinct ones, heaviest first. */
    uint32_t sample_count;
    LIST(struct sample) samples;
};

typedef LIST(struct stall) stall_list;

struct stall stall_copy(const struct stall *stall);
void stall_free(struct stall *stall);
void stall_list_free(stall_list *stalls);

/* The latest stall of the list that is of this run, or NULL. */
const struct stall *find_stall(const stall_list *stalls, const struct run *run);

/* The order of stalls in a report: the longest first, and of equals the earliest. */
int worst_run_first(const struct run *one, const struct run *other);

/* The sum of cause_ns. */
uint64_t explained_ns(const struct stall *stall);

/* A stall's length without the time that the machine took from its thread. */
uint64_t own_ns(const struct stall *stall);

/* The same for one of its samples. */
uint64_t own_sample_ns(const struct stall *stall, const struct sample *sample);

/* Takes over the sample's stack. It adds to the weight of an equal sample if there is one. */
void stall_add_sample(struct stall *stall, struct sample sample);

/* Sets the stall's call and stack from its cause and its samples. */
void choose_typical_stack(struct stall *stall);

/* A share of a stall's time that was spent under one function. */
struct branch {
    uint64_t weight_ns;
    /* The call, if most of it was blocked. */
    struct call_name call;
    const struct stack *stack;
    /* The frame where it diverges from the other branches, or NULL for their caller's own work. */
    const struct frame *entry;
};

#define BRANCHES_MAX 3u

/*
 * Finds the main branches where the samples' stacks diverge, heaviest first. Returns 0 if they add
 * nothing to the stall's own stack. The caller releases their stacks.
 */
size_t find_branches(const struct stall *stall, struct branch branches[BRANCHES_MAX]);

/* The stalls of one task that have the same cause, call and trunk. */
struct stall_group {
    uint64_t count;
    uint64_t total_ns;
    struct stall longest;
};

typedef LIST(struct stall_group) group_list;

/* Whether the cause, the call and the trunk are the same. */
bool are_alike(const struct stall *one, const struct stall *other);

void group_list_free(group_list *groups);

/* Why stalls have no stack. Recordings store these bits. */
enum stack_problem {
    /* The process is of another pid namespace or architecture. */
    STACK_PROBLEM_FOREIGN = 1,
    STACK_PROBLEM_NO_ACCESS = 2,
    /* Version 1.0 wrote these two where a running thread needed perf events or ptrace. */
    STACK_PROBLEM_NO_PERF = 4 | 8,
    /* perf events were allowed only for the program's own code, and it was in the kernel. */
    STACK_PROBLEM_IN_KERNEL = 16,
    /* A running thread gave no perf sample, and its stack could not be inferred. */
    STACK_PROBLEM_NOT_INFERRED = 32,
    /* Stacks have only native frames, since the interpreter is of a version that is not known. */
    STACK_PROBLEM_UNKNOWN_VERSION = 64
};

#define STALLS_KEPT 1000u

/* Stalls of one group that a table had no room for, with enough to tell whether they are allowed.
 */
struct dropped_stalls {
    uint64_t count;
    /* The most own_ns of any, and the most of that which any spent outside the trunk. */
    uint64_t own_ns;
    uint64_t off_trunk_ns;
    /* It has their task, cause, call and trunk, and the length of the longest. */
    struct stall kind;
};

/* What a sampler keeps of one process's stalls. It starts as zeros. */
struct stall_table {
    /* False if no sampler watched the process. */
    bool was_watched;
    uint64_t threshold_ns;
    uint32_t stack_problems;
    /* The worst STALLS_KEPT. */
    stall_list stalls;
    /* These count every stall, including those that were not kept. */
    group_list groups;
    /* Past a limit on their kinds, dropped stalls are only in the groups. */
    LIST(struct dropped_stalls) dropped;
};

/* Copies the stall into the table, whose size stays bounded. */
void stall_table_add(struct stall_table *table, const struct stall *stall);
void stall_table_free(struct stall_table *table);

#endif
