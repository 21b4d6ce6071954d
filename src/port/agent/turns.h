/*
 * A loop's turn, from one wait to the next, is a run of its executor. A turn in doubt is time
 * between runs, which no reader takes for a stall, and can be billed later. All accept a NULL
 * executor.
 */
#ifndef KYMO_PORT_TURNS_H
#define KYMO_PORT_TURNS_H

#include "format/handover.h"

#include <kymo/account.h>

#include <stdbool.h>

/* The time now, which means something only to the calls here. */
uint64_t kymo_turn_time(void);
bool kymo_has_lasted(uint64_t since, uint32_t ms);

/* These two are the public hooks, less what a loop has no use for: passes, wake-ups, a lookup. */
void kymo_begin_turn(kymo_executor *executor, kymo_node *node);
void kymo_end_turn(kymo_executor *executor);

/*
 * Both leave alone the run that the thread is in on another executor. `mark` is 0, or one of those
 * in format/handover.h.
 */
void kymo_begin_turn_in_doubt(kymo_executor *executor, uint64_t mark);
void kymo_rest(kymo_executor *executor, uint64_t mark);

/* Puts the open turn in doubt, from its start. */
void kymo_doubt_turn(kymo_executor *executor, uint64_t mark);

uint64_t kymo_turns_billed(const kymo_executor *executor);

/* Ends the open turn as a run, in doubt or not. It lasted until that time, or with 0 until now. */
void kymo_bill_turn(kymo_executor *executor, kymo_node *node, uint64_t until);

#endif
