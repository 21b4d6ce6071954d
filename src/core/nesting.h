/*
 * The runs and interrupts that are in progress on this thread, one inside another.
 *
 * At the bottom, level 0, is the base: the executor whose hook came last while nothing was in
 * progress. It stays there between its runs, so interrupts are taken out of its idle time too.
 * Frames are on top, from level 1. When a frame's run or interrupt ends, its own time is taken from
 * every level below. Each tick is so billed once, wherever in a hook an interrupt lands.
 *
 * A handler leaves the stack as it found it, so changing it needs no atomic step.
 *
 * An executor has a time of its own: the counter, less all that preempted it. A handler adds its
 * length to that sum for each level below it, and a hook reads the sum around the counter, so each
 * tick is billed once wherever a handler lands. account.c has the fast path for the usual cases,
 * and slow_path.c takes any case.
 */
#ifndef KYMO_CORE_NESTING_H
#define KYMO_CORE_NESTING_H

#include "core/totals.h"

/* The parts of a context's `stack`. The base's number plus one is in the upper half. */
#define KYMO_STACK_DEPTH 0x0fu
#define KYMO_STACK_BASE_RUNS 0x10u
#define KYMO_STACK_IN_PROGRESS (KYMO_STACK_DEPTH | KYMO_STACK_BASE_RUNS)

#define KYMO_NO_LEVEL UINT32_MAX

_Static_assert(KYMO_NESTING_MAX <= KYMO_STACK_DEPTH, "the depth fits its bits");

static inline uint32_t kymo_stack_with_base(uint32_t executor, bool runs)
{
    return (executor + 1) << 16 | (runs ? KYMO_STACK_BASE_RUNS : 0);
}

/*
 * Returns the level of the latest frame of `who`, or 0 if `who` is the base and in a run, or else
 * KYMO_NO_LEVEL. It drops the unfinished frames above that level.
 */
uint32_t kymo_nest_find(struct kymo_recorder *recorder, uint32_t who);

/* A kernel switches tasks in a handler. So this ends the interrupts above the executor, if it is
 * the base. */
void kymo_nest_end_interrupts(const struct kymo_recorder *recorder, uint32_t executor);

/* Makes the executor this thread's, and puts it on the stack if it `runs`. Returns its level. */
uint32_t kymo_nest_place(struct kymo_recorder *recorder, uint32_t executor, bool runs);

/* Adds a frame, and returns its level, or KYMO_NO_LEVEL if there is no room. */
uint32_t kymo_nest_push(struct kymo_recorder *recorder, uint32_t who);

/*
 * For the levels below `level`: pause shows readers that their time stands still, and take
 * subtracts `ticks` from it. Pop removes the level itself. All three accept KYMO_NO_LEVEL.
 */
void kymo_nest_pause(const struct kymo_recorder *recorder, uint32_t level, uint64_t now);
void kymo_nest_take(const struct kymo_recorder *recorder, uint32_t level, uint64_t ticks);
void kymo_nest_pop(const struct kymo_recorder *recorder, uint32_t level);

static inline struct kymo_frame *kymo_frame_at(uint32_t level)
{
    return &kymo_port_context()->frames[level - 1];
}

/* The executor of the innermost run, if it has an entry of its own; else UINT32_MAX. */
uint32_t kymo_innermost_executor(const struct kymo_recorder *recorder);

/* Returns the level that is running now, or KYMO_NO_LEVEL, and gives its `who`. */
uint32_t kymo_nest_top(const struct kymo_recorder *recorder, uint32_t *who);

/* Returns the node that is running on this thread, or KYMO_NO_NODE. */
uint32_t kymo_running_node(const struct kymo_recorder *recorder);

#endif
