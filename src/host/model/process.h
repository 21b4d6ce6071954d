/* What a recording says about its process, apart from its tasks' times. */
#ifndef KYMO_HOST_MODEL_PROCESS_H
#define KYMO_HOST_MODEL_PROCESS_H

#include "format/handover.h"
#include "format/note_table.h"
#include "format/region.h"
#include "format/usage.h"
#include "host/util/memory.h"

#include <kymo/snapshot.h>

/* What kymo run saw of a process that it launched. */
struct process_exit {
    /* kymo run saw the end, so the process's `end_ns` is when it happened. */
    bool was_seen;
    enum kymo_exit_kind kind;
    /* The exit code or the signal. */
    uint32_t number;
    bool dumped_core;
    /* Zero if it is not known. */
    uint64_t parent_pid;
    /* It is the command itself, and not a process that the command started. */
    bool was_launched;
    /* kymo found its loops, through the agent or from outside. */
    bool had_agent;
};

/* How a process was watched from outside. All is zero for any other. */
struct observation {
    /* The most by which a stall's length may be off. */
    uint64_t precision_ns;
    /* The time in which a loop was either busy or stalled. */
    uint64_t undecided_ns;
    bool has_breakpoints;
    /* Why it has none. */
    char reason[96];
};

/* The fiber runtime's latest figures. It starts as zeros. */
struct fibers {
    /* Sorted by group number. Without groups the program has no fibers, and `pool` is not valid. */
    LIST(struct kymo_group_snapshot) groups;
    struct kymo_stack_pool_snapshot pool;
    /* A kymo_fatal_context. */
    uint64_t last_fatal;
};

/* NULL if there is none of that number. */
const struct kymo_group_snapshot *find_fiber_group(const struct fibers *fibers, uint32_t number);

/* The caller frees the copy's list of groups. */
struct fibers fibers_copy(const struct fibers *fibers);

/* Readings of the time of day, each with the uptime at which it was taken. */
typedef LIST(struct kymo_clock_note) clock_list;

/* Times are nanoseconds of the process's uptime. It starts as zeros. */
struct process {
    /* Zero for firmware and RTEMS. */
    uint64_t pid;
    /* These two are NULL if they are not known. */
    char *name;
    char *host;
    clock_list clocks;
    uint64_t start_ns;

    /* The recording ends with totals. Without them, the next two are not known. */
    bool has_totals;
    /* It has an end, but its figures come from its events, as in a lean build. */
    bool has_only_events;
    uint64_t end_ns;
    enum kymo_ending ending;
    struct process_exit exit;
    struct observation outside;

    /* The last process of a kymo run counts the processes that the recording lacks. */
    struct kymo_left_out_note left_out;
    uint64_t unwatched;

    struct fibers fibers;
    /* For each class of --events: whether it was on, and its counts. */
    bool has_class[KYMO_EVENT_CLASSES];
    uint64_t class_counts[KYMO_EVENT_CLASSES][KYMO_COUNTS];
    /* How often the recorder hit each of its limits. */
    uint64_t limits_hit[KYMO_SHORTFALL_KINDS];
};

struct process process_copy(const struct process *process);
void process_free(struct process *process);

/* Converts an uptime to nanoseconds since 1970, by the nearest reading. 0 if there is none. */
uint64_t time_of_day(const clock_list *clocks, uint64_t uptime_ns);

/* The inverse of time_of_day. There must be a reading. */
uint64_t uptime_at(const clock_list *clocks, uint64_t unix_ns);

/* "running", "stopped", "exited", "dead" or "exec", and "unknown" for KYMO_ENDINGS. */
const char *ending_word(enum kymo_ending ending);

/* One word for each limit, such as "nodes". */
const char *limit_key(enum kymo_shortfall kind);

/* Whether the target kept sums of its runs. */
static inline bool kept_sums(const struct process *process)
{
    return process->has_totals && !process->has_only_events;
}

#endif
