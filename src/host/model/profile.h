/*
 * The profile of one process: who had the time, what stalled, and how it ended. The analysis fills
 * it, and every output reads it.
 */
#ifndef KYMO_HOST_MODEL_PROFILE_H
#define KYMO_HOST_MODEL_PROFILE_H

#include "format/stream.h"
#include "host/model/buckets.h"
#include "host/model/event.h"
#include "host/model/process.h"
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

/* The runs that have ended. Unlike figures that have the open run, these never go back. */
struct ended_runs {
    uint64_t count;
    uint64_t ns;
    uint64_t max_ns;
};

/* An RTEMS thread, or a kymo node. */
struct task {
    uint64_t id;
    char *name;
    /* As CTF has it: the name at creation where there is one, with its blanks, cut to fit. */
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
    /* Only where there are totals. */
    struct ended_runs ended;
    /* NULL if it has none. A kymo node's lack the run that is still open. */
    struct kymo_node_histograms *histograms;
};

/* An RTEMS processor, or a kymo executor. */
struct executor {
    char *name;
    /* It runs kymo's own work, or is a thread that only polled, and is in no list. */
    bool is_hidden;
    bool counts_passes;
    uint64_t idle_ns;
    uint64_t run_ns;
    /* The part of that which was of tasks with no node. */
    uint64_t unnamed_ns;
    uint64_t interrupt_ns;
    uint64_t overhead_ns;
    /* Seen, but with nothing to say who had it. */
    uint64_t unknown_ns;
    uint64_t runs;
    uint64_t passes;
    /* Where there are totals, these count only runs that have ended. Stalls are by the default
     * threshold. */
    uint64_t ended_runs;
    uint64_t ended_stalls;
    uint64_t ended_unnamed_ns;
    /* Where there are totals: how long it had been between runs at the end, or 0. */
    uint64_t between_runs_ns;
    /* The task that was running at the end, or NO_INDEX; never an idle one. */
    uint32_t current;
    uint64_t running_ns;
    /* For kymo: when it was last known to be running. */
    uint64_t running_until_ns;
};

/* What one task had of a long pass or a wake delay. */
struct filler {
    uint32_t task;
    uint64_t runs;
    uint64_t run_ns;
};

/* A pass or a wake delay that was over the threshold. */
struct delay {
    uint32_t executor;
    uint64_t start_ns;
    uint64_t duration_ns;
    /* Only for a pass. */
    uint64_t runs;
    bool is_open;
    /* Only for a wake delay. The waker is NO_INDEX if that was outside any run. */
    uint32_t task;
    uint32_t waker;
    /* The tasks with the most time in it, by falling time. Those past the last have no time. */
    struct filler fillers[KYMO_FILLERS];
    /* Its events are gone, so the fillers are those of the long passes and runs around it. */
    bool is_estimate;
};

struct delays {
    /* The worst DELAYS_KEPT, longest first. */
    LIST(struct delay) list;
    uint64_t count;
    /* The recorder's own count of those that ended and were over the default threshold. */
    uint64_t default_count;
};

struct code_point {
    uint64_t address;
    /* When it was seen, which tells the module. */
    uint64_t ns;
};

struct function {
    struct code_point code;
    /* Only the first FUNCTIONS_NAMED of a whole profile have it. */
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
    /* The interrupt did not break into the task, but ran it. */
    bool is_task_in_interrupt;
    /* Only its parent saw the signal, so there is no thread, address or stack. */
    bool is_seen_from_outside;
    /* On Linux, the signal and its si_code; else 0. */
    uint32_t signal;
    int32_t signal_code;
    uint32_t thread;
    uint64_t source;
    uint64_t code;
    /* For firmware, the instruction and the call before its return address, or 0. */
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

/* Finished waits at one place behind one holder; or if the waiter has a thread, one that is open.
 */
struct lock_waits {
    uint64_t count;
    uint64_t ns;
    struct lock_user waiter;
    struct lock_user holder;
    /* Going from each waiter to its holder leads back to this one. */
    bool is_deadlocked;
};

struct lock {
    char *name;
    enum kymo_lock_kind kind;
    /* Zero for the sum of those of its kind that have no row. */
    uint64_t address;
    struct kymo_wait_sums sums;
    LIST(struct lock_waits) waits;
};

/* What wrote the recording, and how much of it there is. */
struct target {
    unsigned format_version;
    /* With neither of these, it is RTEMS. */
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
    /* The next process of a recording that has several, in order of start; and this one's place. */
    const struct profile *next;
    uint32_t position;
    bool is_one_of_several;

    uint64_t stall_ns;
    /* What --since and --until asked for. A process that lived wholly within it is not cut. */
    struct time_range asked_range;
    /* With `is_cut`, the figures are from the events in this range, and from no totals. */
    struct time_range range;
    bool is_cut;
    uint64_t ending_ns;
    bool ends_outside_range;
    uint64_t events_in_range;
    uint64_t lost_in_range;
    /* For some of the range, runs left no events. */
    bool has_unrecorded_runs;
    uint64_t duration_ns;
    /* Of the events that have an uptime. The first is after the last if there are none. */
    uint64_t first_ns;
    uint64_t last_ns;
    /* Of all events, also those with no uptime and those outside the range. */
    struct time_range seen;
    LIST(struct task) tasks;
    LIST(struct executor) executors;
    /* The worst STALLS_KEPT: a heap while the analysis runs, and then longest first. */
    stall_list stalls;
    uint64_t stall_count;
    /* The part of that count which is of other processes, that the recording left out. */
    uint64_t left_out_stalls;
    /* The RECENT_STALLS_KEPT that ended last; latest first, once the analysis has finished. */
    stall_list recent_stalls;
    /* They cover more than the worst stalls if the sampler had the same threshold. */
    group_list groups;
    /* Long times after a loop's last wait, which may be start-up or shutdown. */
    stall_list uncounted;
    /* Of enum stack_problem. */
    uint32_t stack_problems;
    struct delays long_passes;
    struct delays long_wakes;
    /* What kymo's own threads took. */
    uint64_t self_ns;
    /* How many tasks have been given histograms for their events, or have asked in vain. */
    uint64_t histograms_wanted;
    /* By falling time of their own, once the analysis has finished. */
    LIST(struct function) functions;
    struct fatal fatal;
    /* For firmware, a bit for each core whose events end in a handler, outside its runs. */
    uint32_t cores_in_handlers;
    /* For kymo, if it died: oldest first, without marks, and of the thread that crashed if one did.
     */
    LIST(struct last_event) last_events;
    LIST(struct lock) locks;
};

/* Sets the task's two names from one with its blanks. */
void name_task(struct task *task, const char *name);

/* Counts a run that is over the threshold and reaches into the range, and keeps the worst. */
void add_stall(struct profile *profile, struct run run);

/* Gives each of its stalls what a sampler found out about the same run. */
void add_samples(struct profile *profile, const stall_list *sampled);

/* NULL for NO_INDEX, and for a number that no task has. */
static inline const char *task_name(const struct profile *profile, uint32_t task)
{
    return task < profile->tasks.count ? profile->tasks.items[task].name : NULL;
}

/* Gives the task histograms, unless HISTOGRAMS_MAX tasks have them. */
void add_histograms(struct profile *profile, struct task *task);

/* Bills a run, or the part of it that was seen. Returns whether it is a stall. */
static inline bool bill_run(struct profile *profile, uint32_t index, struct executor *executor,
                            uint64_t run_ns, uint64_t end_ns)
{
    struct task *task = &profile->tasks.items[index];
    /* Without a branch, which would often be guessed wrong. */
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
 * The length that `percent` of a histogram's counts are within, as if each bucket's were spread
 * evenly, and no more than `max_ns`. UINT64_MAX if it is empty.
 */
uint64_t percentile_ns(const uint64_t counts[KYMO_HISTOGRAM_BUCKETS], unsigned percent,
                       uint64_t max_ns);

void profile_sort(struct profile *profile);

/* A copy for a live view, which outlasts the recording. It has the figures and the recent stalls.
 */
void profile_copy(struct profile *copy, const struct profile *profile);

void profile_free(struct profile *profile);

/* The following are in ending.c. */

/* "SIGSEGV", or "signal 40". The caller frees the result. */
char *signal_name(uint32_t signal);

/* "SIGSEGV", "application", or "source 99". The caller frees the result. */
char *fatal_reason(const struct fatal *fatal);

/* As against being killed, or not dying at all. */
bool is_crash(const struct fatal *fatal);

/* It crashed, was killed or reset, or had a fatal error other than an exit with code 0. */
bool is_death(const struct profile *profile);

/* The figures end at the last sign of life, so the length of an open run is only a lower bound. */
bool is_end_undated(const struct profile *profile);

/* After such an end: the executor was in a run that is not listed as a stall, but may be one. */
bool may_have_hung(const struct profile *profile, size_t executor);

/* The signal that ended the process, or 0. */
uint32_t ending_signal(const struct profile *profile);

/* One of the states that docs/commands.md lists. */
const char *process_state(const struct profile *profile);

/* The launched command, or else the first process. After an exec, it is the last program. */
const struct profile *main_process(const struct profile *first);

/* In rising order of how much it tells. */
enum death_rank {
    NO_DEATH,
    HELPER_KILLED,
    MAIN_KILLED,
    HELPER_CRASHED,
    MAIN_CRASHED
};

/* `leader` is the main process. */
enum death_rank rank_death(const struct profile *profile, const struct profile *leader);

/* The first of the highest rank, or NULL. */
const struct profile *most_telling_death(const struct profile *first);

#endif
