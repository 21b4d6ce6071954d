/* What the analysis finds: who had the time, what stalled, and how it ended. */
#ifndef KYMO_HOST_MODEL_PROFILE_H
#define KYMO_HOST_MODEL_PROFILE_H

#include "format/stream.h"
#include "host/model/buckets.h"
#include "host/model/event.h"
#include "host/util/id_map.h"
#include "host/util/memory.h"
#include "host/util/time_range.h"

#include <stdbool.h>

#define DEFAULT_STALL_NS (KYMO_DEFAULT_STALL_MS * UINT64_C(1000000))

#define STALLS_KEPT 1000u
#define RECENT_STALLS_KEPT 32u
#define DELAYS_KEPT 100u

/* The most tasks whose histograms are counted from events. */
#define HISTOGRAMS_MAX 4096u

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
    /* Where there are totals: its runs over the default threshold, an open one too. */
    uint64_t default_stalls;
    /* Where there are totals: how long it had been between runs at the end, or 0. */
    uint64_t between_runs_ns;
    /* The task that was running at the end, or NO_INDEX; never an idle one. */
    uint32_t current;
    uint64_t running_ns;
    /* For kymo: when it was last known to be running. */
    uint64_t running_until_ns;
};

struct stall {
    uint32_t task;
    uint32_t executor;
    uint64_t start_ns;
    uint64_t end_ns;
    /* Without what preempted it. */
    uint64_t duration_ns;
    /* The thread's id, or the id that the program gave to the hook. */
    uint64_t task_id;
    /* It had not ended when the recording did. */
    bool is_open;
};

/* Within the clock's drift, a run's own length is the time from its start to its end. */
static inline bool differ_by_preemption(uint64_t elapsed_ns, uint64_t own_ns)
{
    return elapsed_ns > own_ns + own_ns / 1024 + 1000;
}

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
};

struct code_point {
    uint64_t address;
    /* When it was seen, which tells the module. */
    uint64_t ns;
};

struct function {
    struct code_point code;
    uint64_t calls;
    uint64_t self_ns;
    uint64_t total_ns;
};

typedef LIST(struct code_point) code_list;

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
    /* The functions that were open, innermost first. */
    code_list stack;
};

#define LAST_EVENTS_KEPT 12u

struct last_event {
    struct event event;
    uint32_t task;
    uint32_t thread;
};

struct profile {
    uint64_t stall_ns;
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
    LIST(struct stall) stalls;
    uint64_t stall_count;
    /* The part of that count which is of other processes, that the recording left out. */
    uint64_t left_out_stalls;
    /* The RECENT_STALLS_KEPT that ended last; latest first, once the analysis has finished. */
    LIST(struct stall) recent_stalls;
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
};

/* Sets the task's two names from one with its blanks. */
void name_task(struct task *task, const char *name);

/* Counts a run that is over the threshold and reaches into the range, and keeps the worst. */
void add_stall(struct profile *profile, struct stall stall);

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

/* The positions of the tasks that are in use, by falling run time. The caller frees the result. */
uint32_t *rank_tasks(const struct profile *profile, size_t *count);

/* "SIGSEGV", or "signal 40". The caller frees the result. */
char *signal_name(uint32_t signal);

/* "SIGSEGV", "application", or "source 99". The caller frees the result. */
char *fatal_reason(const struct fatal *fatal);

/* A copy that owns its memory. It lacks the worst stalls, the functions and the fatal stack. */
void profile_copy(struct profile *copy, const struct profile *profile);

void profile_free(struct profile *profile);

#endif
