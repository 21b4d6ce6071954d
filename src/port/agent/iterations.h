/*
 * One iteration of a loop, from a wait to the next, is a run of its executor. While the agent is
 * not sure that it has found a loop, the iteration is tentative. It then counts as time between
 * runs, which no reader takes for a stall, and can be billed as a run later. All of these accept a
 * NULL executor.
 */
#ifndef KYMO_PORT_AGENT_ITERATIONS_H
#define KYMO_PORT_AGENT_ITERATIONS_H

#include "format/handover.h"

#include <kymo/account.h>

#include <stdbool.h>

/* Reads the counter, for kymo_has_lasted and kymo_bill_iteration. */
uint64_t kymo_loop_time(void);
bool kymo_has_lasted(uint64_t since, uint32_t ms);

/*
 * kymo_on_run_begin and kymo_on_idle, without the passes, wake-ups and task lookup that a loop does
 * not need. On x86-64 that saves about 180 of the 570 instructions that the public hooks would add
 * to a wait.
 */
void kymo_begin_iteration(kymo_executor *executor, kymo_node *node);
void kymo_end_iteration(kymo_executor *executor);

/*
 * Neither affects a run that the thread has open on another executor. `mark` is 0, KYMO_LIKELY_LOOP
 * or KYMO_POSSIBLE_LOOP.
 */
void kymo_begin_tentative_iteration(kymo_executor *executor, uint64_t mark);
void kymo_set_idle(kymo_executor *executor, uint64_t mark);

/* Makes the open iteration tentative, from its start. */
void kymo_make_tentative(kymo_executor *executor, uint64_t mark);

uint64_t kymo_iterations_billed(const kymo_executor *executor);

/* Bills the open iteration as a run, even if tentative. It ends at `until`, or with 0 now. */
void kymo_bill_iteration(kymo_executor *executor, kymo_node *node, uint64_t until);

#endif
