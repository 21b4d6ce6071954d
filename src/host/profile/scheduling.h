/* The states of tasks that are woken or have priorities, and the problems that those show. */
#ifndef KYMO_HOST_PROFILE_SCHEDULING_H
#define KYMO_HOST_PROFILE_SCHEDULING_H

#include "host/profile/runs.h"

struct task_state {
    uint32_t key;
    uint32_t node;
    /* The executor that it last ran on, or NO_INDEX. */
    uint32_t executor;
    /* A set of enum kymo_entry_flag. It is 0 once the task has ended. */
    uint32_t flags;
    int32_t priority;
    /* When it last began to run, to be ready or to be blocked. Zero if that is not known. */
    uint64_t since_ns;
    /* When its open response began, or zero. */
    uint64_t woken_ns;
    /* The node that woke it, or NO_INDEX. */
    uint32_t waker;
    /* What it is blocked on, and the node that held that when it blocked. */
    uint32_t object;
    uint32_t holder_node;
    /* When its wait became part of a cycle, or zero. */
    uint64_t deadlocked_ns;
};

struct held_lock {
    uint32_t object;
    /* The index of the holder's state, or NO_INDEX once that task has ended. */
    uint32_t holder;
    uint32_t node;
};

struct scheduling {
    struct analysis *analysis;
    struct phases *phases;
    LIST(struct task_state) states;
    struct id_map state_by_key;
    LIST(struct held_lock) locks;
    /* By executor: the state of the task that is running, plus one. */
    LIST(uint32_t) running;
    struct stretch_log log;
    /* The log is kept only for a recording that has waits. */
    bool keeps_log;
};

/* task_states.c follows the events. */

struct scheduling *scheduling_open(struct analysis *analysis, struct phases *phases);
void scheduling_close(struct scheduling *scheduling);

/* Accounts for the writer's time up to `ns`. Call it before what the writer is doing changes. */
void occupy_until(struct scheduling *scheduling, struct writer *writer, uint32_t index,
                  uint64_t ns);

void scheduling_take_hook(struct scheduling *scheduling, const struct hook *hook);
void scheduling_take_wake(struct scheduling *scheduling, uint32_t node, uint64_t task_id,
                          uint64_t ns, uint32_t waker);
void scheduling_take_task_end(struct scheduling *scheduling, uint64_t task_id, uint64_t ns);

/* For the events of kymo_on_priority, kymo_on_block, kymo_on_acquire and kymo_on_release. */
void scheduling_take_kernel_event(struct scheduling *scheduling, uint32_t key,
                                  const struct event *event);

/* Events have been lost, so no task's state is known. */
void scheduling_take_gap(struct scheduling *scheduling);

/* Finds or adds the task's state. NULL past a limit. It moves when another is added. */
struct task_state *state_of(struct scheduling *scheduling, uint32_t key, uint32_t node);

/* The state that has this entry's key. */
struct task_state *state_of_entry(struct scheduling *scheduling, size_t index);

/* The lock that the task is blocked on, or NULL if nobody holds that. */
const struct held_lock *awaited_lock(const struct scheduling *scheduling,
                                     const struct task_state *state);

/* Whether going from waiter to holder comes to a cycle, or to a holder that has ended. */
bool is_deadlocked(const struct scheduling *scheduling, const struct task_state *state);

/* Gives the timeline the task's present state, up to `ns`. */
void draw_state(const struct scheduling *scheduling, const struct task_state *state, uint64_t ns);

/* problems.c judges the waits. */

/* These three are called as a task's wait or response ends, or at the end for one that is open. */
void judge_ready_wait(struct scheduling *scheduling, const struct task_state *state, uint64_t ns,
                      bool is_open);
void judge_lock_wait(struct scheduling *scheduling, const struct task_state *state, uint64_t ns,
                     bool is_open);
void judge_response(struct scheduling *scheduling, const struct task_state *state, uint64_t ns,
                    bool is_open);

/* Adds what is open at the end, and what only the region's tables still show. */
void scheduling_finish(struct scheduling *scheduling, uint64_t end_ns);

#endif
