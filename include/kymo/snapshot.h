/*
 * Snapshots of the fiber runtime. They start nothing and allocate nothing, and a fiber that hangs
 * its group does not hold them up. Every call here is safe in any thread, but not in a signal
 * handler or an interrupt unless it says "safe anywhere".
 *
 * `size` is that of the struct. Errors: -EINVAL for NULL, a group past 255 or a size that the
 * library does not know; -ENOENT for a group that was never started; -ECHILD in a forked child.
 */
#ifndef KYMO_SNAPSHOT_H
#define KYMO_SNAPSHOT_H

#include <kymo/api.h>

enum kymo_thread_state {
    KYMO_THREAD_STARTING,
    KYMO_THREAD_RUNNING,
    KYMO_THREAD_FAILED,
    /* By kymo_fiber_shutdown. */
    KYMO_THREAD_STOPPED
};

struct kymo_group_snapshot {
    uint32_t group;
    /* A kymo_thread_state. */
    uint32_t thread_state;
    uint32_t dedicated;
    uint32_t reserved;

    /* Its fibers, and those with a pin. The next five add up to `members`. */
    uint64_t members;
    uint64_t pinned_members;
    uint64_t ready;
    uint64_t waiting;
    uint64_t running;
    /* Fibers that have left, and that the other group has yet to take in. */
    uint64_t migrating;
    /* Fibers that have ended, and are not yet joined or detached. */
    uint64_t finished;

    /* Those of the waiting that have a deadline, a descriptor, and a cancel descriptor besides. */
    uint64_t timer_waits;
    uint64_t descriptor_waits;
    uint64_t interrupt_waits;
    /* Those whose file operation is submitted, and those that queue for a place. */
    uint64_t file_waits;
    uint64_t pending_file_submissions;
    /* Those in kymo_sleep, and those of them whose advice the kernel took. */
    uint64_t dormancy_candidates;
    uint64_t dormancy_candidate_bytes;
    uint64_t cold_stacks;
    uint64_t cold_stack_bytes;

    /* These only grow. */
    uint64_t cold_advice_attempts;
    uint64_t cold_advice_accepted;
    uint64_t cold_advice_failures;
    uint64_t pageout_advice_attempts;
    uint64_t pageout_advice_accepted;
    uint64_t pageout_advice_failures;
    uint64_t dispatches;
    uint64_t poll_batches;
    uint64_t poll_events;
    uint64_t wakeups;
    uint64_t migrations_in;
    uint64_t migrations_out;

    /* Since its thread entered its loop, and the part of that spent blocked with nothing ready. */
    uint64_t uptime_nanoseconds;
    uint64_t idle_nanoseconds;
    uint64_t idle_waits;
};

KYMO_API int kymo_group_snapshot(unsigned group, struct kymo_group_snapshot *out, size_t size);

/* Whether the group dispatched or polled between two snapshots. Safe anywhere. */
KYMO_INLINE int kymo_made_progress(const struct kymo_group_snapshot *earlier,
                                   const struct kymo_group_snapshot *later)
{
    return later->dispatches != earlier->dispatches ||
           later->poll_batches != earlier->poll_batches ||
           later->poll_events != earlier->poll_events;
}

enum kymo_task_state {
    KYMO_TASK_READY,
    KYMO_TASK_WAITING,
    KYMO_TASK_RUNNING,
    KYMO_TASK_MIGRATING,
    KYMO_TASK_FINISHED
};

#define KYMO_TASK_PINNED_FLAG 0x01u
#define KYMO_TASK_TIMER_WAIT_FLAG 0x02u
#define KYMO_TASK_DESCRIPTOR_WAIT_FLAG 0x04u
/* Its file operation is submitted or queued, and with the second flag, queued. */
#define KYMO_TASK_FILE_WAIT_FLAG 0x08u
#define KYMO_TASK_FILE_PENDING_FLAG 0x10u
/* It was cancelled, and has yet to end. */
#define KYMO_TASK_DESTROY_REQUESTED_FLAG 0x20u

#define KYMO_NO_TASK_INSTANCE 0u

struct kymo_task_snapshot {
    /* Never used again in this process. It is also the task's id in a recording. */
    uint64_t instance;
    /* A kymo_task_state. */
    uint32_t state;
    int32_t base_priority;
    uint64_t flags;
    /* Zero once it has finished. */
    uint64_t stack_usable_bytes;
    /* The name of its node, which lasts as long as the process. */
    const char *name;
};

/*
 * Fills the first `*count` of `room` items, at one instant and in no order, and leaves the rest.
 * `*total` is the group's members. The group waits for as long as the copy takes. No room is
 * -EINVAL.
 */
KYMO_API int kymo_task_snapshots(unsigned group, struct kymo_task_snapshot *items, size_t room,
                                 size_t size, size_t *count, uint64_t *total);

/* Tests one of the KYMO_TASK_ flags. Safe anywhere. */
KYMO_INLINE int kymo_has_flag(const struct kymo_task_snapshot *item, uint64_t flag)
{
    return (item->flags & flag) != 0;
}

/*
 * The calling fiber's instance, or KYMO_NO_TASK_INSTANCE. It takes no lock, and is safe anywhere.
 */
KYMO_API uint64_t kymo_current_task_instance(void);

struct kymo_stack_pool_snapshot {
    uint64_t active_arenas;
    /* Of the fibers that have not finished. */
    uint64_t live_stacks;
    uint64_t live_usable_bytes;
    /* The arenas' address space, guards included. */
    uint64_t reserved_bytes;
    /* These only grow. The third counts stacks that were placed in an arena that was there. */
    uint64_t arena_mappings;
    uint64_t arena_unmappings;
    uint64_t shared_stacks;
    uint64_t discarded_stacks;
};

KYMO_API int kymo_stack_pool_snapshot(struct kymo_stack_pool_snapshot *out, size_t size);

/* Why the runtime aborts the program. */
enum kymo_fatal_context {
    KYMO_NO_FATAL,
    /* A fiber's handle was used after its release, or joined twice. */
    KYMO_FATAL_SCHEDULER_INVARIANT,
    /* A mutex was unlocked by another than its holder. */
    KYMO_FATAL_MUTEX_FAILURE,
    /* A group's epoll failed, as when its descriptor was closed. */
    KYMO_FATAL_POLLER_FAILURE,
    /* A fiber was to be suspended while it was not on its own stack. */
    KYMO_FATAL_CONTEXT_SWITCH_FAILURE,
    /* A child used the runtime, whose threads it does not have. */
    KYMO_FATAL_FORK_CHILD_USE
};

/*
 * Says why the runtime is aborting, for a handler of SIGABRT. Takes no lock, and is safe anywhere.
 */
KYMO_API enum kymo_fatal_context kymo_last_fatal(void);

enum kymo_group_health {
    /* It has no fiber that has yet to end. */
    KYMO_GROUP_IDLE,
    /* All of them wait. */
    KYMO_GROUP_WAITING,
    KYMO_GROUP_ADVANCING,
    /* It has a fiber to run, and has dispatched none for the threshold. */
    KYMO_GROUP_STALLED
};

/* Lent for the callback. The name is kymo's, and NULL unless a running fiber is stalling. */
struct kymo_watchdog_report {
    uint32_t group;
    /* A kymo_group_health. */
    uint32_t health;
    /* For a stall: at least how long it has lasted, and the fiber that is running, if one is. */
    uint64_t stalled_ns;
    uint64_t instance;
    const char *name;
};

struct kymo_watchdog_options {
    /* sizeof(struct kymo_watchdog_options) */
    size_t size;
    /* The stall threshold, from 1 ms. Default 50 ms. Each group is checked four times within it. */
    uint64_t stall_ns;
    /* On the watchdog's thread, when a group's health changes, and for each new stall. */
    void (*callback)(const struct kymo_watchdog_report *report, void *context);
    void *context;
};

/* Starts a thread. Copies `options`, with its callback. Errors: -EINVAL, -EALREADY, -EAGAIN. */
KYMO_API int kymo_watchdog_start(const struct kymo_watchdog_options *options);

/* No callback runs after it. With no watchdog it does nothing. Errors: -EDEADLK in a callback. */
KYMO_API int kymo_watchdog_stop(void);

#endif
