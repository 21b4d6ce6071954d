/*
 * The profile of one process: where its time went, what stalled, and how it ended. The analysis
 * fills it, and every output reads it.
 */
#ifndef KYMO_HOST_MODEL_PROFILE_H
#define KYMO_HOST_MODEL_PROFILE_H

#include "format/stream.h"
#include "host/model/buckets.h"
#include "host/model/event.h"
#include "host/model/process.h"
#include "host/model/scheduling.h"
#include "host/model/stall.h"
#include "host/util/id_map.h"
#include "host/util/memory.h"
#include "host/util/time_range.h"

#include <stdbool.h>

#define DEFAULT_STALL_NS (KYMO_DEFAULT_STALL_MS * UINT64_C(1000000))

#define RECENT_STALLS_KEPT 32u
#define DELAYS_KEPT 100u
#define FUNCTIONS_NAMED 1000u

/* The most tasks whose histograms are counted from events. */
#define HISTOGRAMS_MAX 4096u

/* Totals of finished runs. Unlike figures that include the open run, these never decrease. */
struct ended_runs {
    uint64_t count;
    uint64_t ns;
    uint64_t max_ns;
};

/* An RTEMS thread, or a kymo node. */
struct task {
    uint64_t id;
    char *name;
    /* The name for CTF: the one at creation if there is one, with its trailing blanks. */
    char comm[16];
    bool is_idle;
    /* A built-in node that nothing was billed to, or a number that no node has. */
    bool is_unused;
    uint64_t runs;
    uint64_t run_ns;
    uint64_t max_run_ns;
    uint64_t max_run_end_ns;
    uint64_t wakes;
    uint64_t wake_delay_ns;
    uint64_t max_wake_delay_ns;
    /* This is set only if the recording has totals. */
    struct ended_runs ended;
    /* The size of its stack, and the bytes that were never used. Zeros if it is not watched. */
    uint32_t stack_bytes;
    uint32_t stack_unused;
    /* May be NULL. A kymo node's histograms leave out the run that is still open. */
    struct kymo_node_histograms *histograms;
};

/* An RTEMS processor, or a kymo executor. */
struct executor {
    char *name;
    /* Outputs omit it, as it runs kymo's own work or is a thread that only polled. */
    bool is_hidden;
    /* Length alone makes none of its runs a stall, and none of its passes long. */
    bool may_block;
    bool counts_passes;
    uint64_t idle_ns;
    uint64_t run_ns;
    /* The part of `run_ns` that tasks with no node took. */
    uint64_t unnamed_ns;
    uint64_t interrupt_ns;
    uint64_t overhead_ns;
    /* Time that the recording covers, but that cannot be attributed. */
    uint64_t unknown_ns;
    uint64_t runs;
    uint64_t passes;
    /* From the totals, for finished runs only. Stalls are counted by the default threshold. */
    uint64_t ended_runs;
    uint64_t ended_stalls;
    uint64_t ended_unnamed_ns;
    /* From the totals: how long it had been between runs at the end, or 0. */
    uint64_t between_runs_ns;
    /* The task that was running at the end, or NO_INDEX; never an idle one. */
    uint32_t current;
    uint64_t running_ns;
    /* For kymo: when it was last known to be running. */
    uint64_t running_until_ns;
};

/* A pass or a wake delay that was over the threshold. */
struct delay {
    uint32_t executor;
    uint64_t start_ns;
    uint64_t duration_ns;
    /* This is set only for a pass. */
    uint64_t runs;
    bool is_open;
    /* These two are set only for a wake delay. The waker is NO_INDEX if no run woke the task. */
    uint32_t task;
    uint32_t waker;
    /* Those of a wake delay add up to its length. */
    struct task_share shares[SHARES_KEPT];
    /* Its events are gone, so the shares come from the long passes and runs that overlap it. */
    bool is_estimate;
};

struct delays {
    /* The worst DELAYS_KEPT, longest first. */
    LIST(struct delay) list;
    uint64_t count;
    /* The recorder's own count of finished delays over the default threshold. */
    uint64_t default_count;
};

struct code_point {
    uint64_t address;
    /* When the address was seen. That decides which module was loaded there. */
    uint64_t ns;
};

struct function {
    struct code_point code;
    /* Only the costliest FUNCTIONS_NAMED of a finished profile have a frame. */
    const struct frame *frame;
    uint64_t calls;
    uint64_t self_ns;
    uint64_t total_ns;
};

typedef LIST(struct code_point) code_list;

#define FATAL_SOURCE_EXIT 5u

struct fatal {
    bool happened;
    bool has_code;
    bool in_interrupt;
    /* The task ran inside the interrupt's handler, and was not preempted by it. */
    bool is_task_in_interrupt;
    /* Only the parent saw the signal, so there is no thread, address or stack. */
    bool is_seen_from_outside;
    /* On Linux, the signal and its si_code; else 0. */
    uint32_t signal;
    int32_t signal_code;
    uint32_t thread;
    uint64_t source;
    uint64_t code;
    /* For firmware: the faulting instruction, and the call before its return address, or 0. */
    uint64_t pc;
    uint64_t caller;
    uint64_t ns;
    uint32_t processor;
    uint32_t task;
    /* The functions that events show as entered and not left, innermost first. */
    code_list open_calls;
    /* These two are NULL where they are not known. */
    const struct stack *stack;
    const char *thread_name;
    bool is_stack_overflow;
};

#define LAST_EVENTS_KEPT 12u

struct last_event {
    struct event event;
    uint32_t task;
    uint32_t thread;
    const char *name;
    /* NULL unless its data is an address of code. */
    const struct frame *code;
};

/* A thread that waited for a lock or held it. Each member is zero where it is not known. */
struct lock_user {
    uint64_t thread;
    const char *name;
    const struct frame *code;
};

/* Finished waits with one call site and holder, or one open wait if `waiter` has a thread. */
struct lock_waits {
    uint64_t count;
    uint64_t ns;
    struct lock_user waiter;
    struct lock_user holder;
    /* The chain of waiters and holders leads back to this waiter. */
    bool is_deadlocked;
};

struct lock {
    char *name;
    enum kymo_lock_kind kind;
    /* Zero for "(other)", which sums the locks of this kind that have no row. */
    uint64_t address;
    struct kymo_wait_sums sums;
    LIST(struct lock_waits) waits;
};

/* What wrote the recording, and how much of it there is. */
struct target {
    unsigned format_version;
    /* If neither of these is set, the target is RTEMS. */
    bool is_kymo;
    bool is_firmware;
    bool has_fibers;
    bool has_histograms;
    /* The architecture of firmware, or else the platform. It may be NULL. */
    const char *platform;
    uint32_t processor_count;
    uint64_t events;
    uint64_t lost;
    LIST(uint64_t) lost_by_processor;
};

/* Its `const char *` texts belong to the recording. */
struct profile {
    struct process process;
    struct target target;
    /* The recording's next process in order of start, and this one's index in that order. */
    const struct profile *next;
    uint32_t position;
    bool is_one_of_several;

    uint64_t stall_ns;
    /* The range that --since and --until gave. A process wholly inside it is not filtered. */
    struct time_range asked_range;
    /* If `is_filtered`, the figures come from the events in this range, and not from the totals. */
    struct time_range range;
    bool is_filtered;
    uint64_t ending_ns;
    bool ends_outside_range;
    uint64_t events_in_range;
    uint64_t lost_in_range;
    /* Run events were switched off for part of the range. */
    bool has_unrecorded_runs;
    /* Runs over the threshold may be gone from both the rings and the table of the longest. */
    bool may_lack_stalls;
    uint64_t duration_ns;
    /* The first and last events that have an uptime. With none, `first_ns` is the greater. */
    uint64_t first_ns;
    uint64_t last_ns;
    /* The range of all events, including those with no uptime and those outside `range`. */
    struct time_range seen;
    LIST(struct task) tasks;
    LIST(struct executor) executors;
    /* The worst STALLS_KEPT: a heap while the analysis runs, and then longest first. */
    stall_list stalls;
    uint64_t stall_count;
    /* How many of those stalls belong to other processes, which the recording left out. */
    uint64_t left_out_stalls;
    /* The RECENT_STALLS_KEPT that ended last; latest first, once the analysis has finished. */
    stall_list recent_stalls;
    /* Groups cover all stalls if the sampler had the same threshold, and else only the worst. */
    group_list groups;
    /* Long intervals after a loop's last wait. They may be start-up or shutdown, not stalls. */
    stall_list uncounted;
    /* A set of enum stack_problem bits. */
    uint32_t stack_problems;
    struct delays long_passes;
    struct delays long_wakes;
    /* The worst PROBLEMS_KEPT. */
    LIST(struct problem) problems;
    uint64_t problem_count;
    LIST(struct final_state) final_states;
    /* They cover the span of the events, or the whole life if the target kept their totals. */
    LIST(struct interrupt) interrupts;
    uint64_t interrupts_span_ns;
    struct kernel_heap heap;
    /* The run time of kymo's own threads. */
    uint64_t self_ns;
    /* How many requests add_histograms has had, including those it refused. */
    uint64_t histograms_wanted;
    /* Sorted by self time, largest first, once the analysis has finished. */
    LIST(struct function) functions;
    struct fatal fatal;
    /* For firmware, a bit for each core whose events end in a handler, outside its runs. */
    uint32_t cores_in_handlers;
    /* If a kymo program died: its last events, oldest first. After a crash, only that thread's. */
    LIST(struct last_event) last_events;
    LIST(struct lock) locks;
};

/* Sets the task's `name` and `comm`. Only `comm` keeps trailing blanks. */
void name_task(struct task *task, const char *name);

/* Whether a run or a pass of this length holds up the executor. */
static inline bool is_too_long(const struct profile *profile, const struct executor *executor,
                               uint64_t ns)
{
    return ns > profile->stall_ns && !executor->may_block;
}

/* Counts a run that is too long and reaches into the range, and keeps the worst. */
void add_stall(struct profile *profile, struct run run);

/* The same for one that samples have shown to be a stall, even where its executor may block. */
void add_proven_stall(struct profile *profile, struct run run);

/* Copies the cause and stacks of each sampled stall to the profile's stall of the same run. */
void add_samples(struct profile *profile, const stall_list *sampled);

/* It takes the task of a share too. NULL for NO_INDEX, and for a number that no task has. */
const char *task_name(const struct profile *profile, uint32_t task);

/* Gives the task histograms, unless HISTOGRAMS_MAX tasks have them. */
void add_histograms(struct profile *profile, struct task *task);

/* Bills a run, or the part of it that was seen. Returns whether it is a stall. */
static inline bool bill_run(struct profile *profile, uint32_t index, struct executor *executor,
                            uint64_t run_ns, uint64_t end_ns)
{
    struct task *task = &profile->tasks.items[index];
    /* This avoids a branch, which would often be mispredicted. */
    uint64_t idle_ns = run_ns * task->is_idle;

    task->run_ns += run_ns;
    if (run_ns >= task->max_run_ns) {
        add_histograms(profile, task);
        task->max_run_ns = run_ns;
        task->max_run_end_ns = end_ns;
    }
    if (task->histograms != NULL)
        task->histograms->run_lengths[bucket_of_ns(run_ns)]++;
    executor->idle_ns += idle_ns;
    executor->run_ns += run_ns - idle_ns;
    return run_ns - idle_ns > profile->stall_ns;
}

static inline uint64_t window_of(const struct executor *executor)
{
    return executor->idle_ns + executor->run_ns + executor->interrupt_ns + executor->overhead_ns +
           executor->unknown_ns;
}

/*
 * Estimates a percentile by interpolating within its bucket. The result is at most `max_ns`, or
 * UINT64_MAX if the histogram is empty.
 */
uint64_t percentile_ns(const uint64_t counts[KYMO_HISTOGRAM_BUCKETS], unsigned percent,
                       uint64_t max_ns);

void profile_sort(struct profile *profile);

/* Copies the figures and recent stalls for a live view. The copy outlives the recording. */
void profile_copy(struct profile *copy, const struct profile *profile);

void profile_free(struct profile *profile);

/* The following are in ending.c. */

/* "SIGSEGV", or "signal 40". The caller frees the result. */
char *signal_name(uint32_t signal);

/* "SIGSEGV", "application", or "source 99". The caller frees the result. */
char *fatal_reason(const struct fatal *fatal);

/* Whether the process crashed, as opposed to being killed or not dying. */
bool is_crash(const struct fatal *fatal);

/* Whether it crashed, was killed or reset, or had a fatal error other than exit(0). */
bool is_death(const struct profile *profile);

/* Whether the time of the end is unknown, so that an open run's length is only a lower bound. */
bool is_end_undated(const struct profile *profile);

/* Whether the executor was in a run at such an end, and that run is not yet listed as a stall. */
bool may_have_hung(const struct profile *profile, size_t executor);

/* The signal that ended the process, or 0. */
uint32_t ending_signal(const struct profile *profile);

/* One of the states that docs/commands.md lists. */
const char *process_state(const struct profile *profile);

/* The launched command, or else the first process. After an exec, it is the last program. */
const struct profile *main_process(const struct profile *first);

/* The least severe comes first. */
enum death_rank {
    NO_DEATH,
    HELPER_KILLED,
    MAIN_KILLED,
    HELPER_CRASHED,
    MAIN_CRASHED
};

/* `leader` is the main process. */
enum death_rank rank_death(const struct profile *profile, const struct profile *leader);

/* Returns the process with the highest death_rank, the earliest among equals, or NULL. */
const struct profile *most_severe_death(const struct profile *first);

#endif
