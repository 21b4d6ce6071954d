/*
 * What the model of idleness needs from its user: a clock, executors, and a way to record runs.
 *
 * One iteration of a loop, from a wait to the next, is a run of its executor. An iteration that is
 * in doubt is tentative. It counts as time between runs, which no reader takes for a stall, and can
 * be billed as a run later. Every function accepts a NULL executor.
 */
#ifndef KYMO_IDLE_PORT_H
#define KYMO_IDLE_PORT_H

#include "format/handover.h"

#include <kymo/account.h>

#include <stdbool.h>

struct kymo_idle_thread;

/* The clock is in any unit, and is never 0. */
uint64_t kymo_loop_time(void);
bool kymo_is_longer(uint64_t from, uint64_t to, uint32_t ms);

static inline bool kymo_has_lasted(uint64_t since, uint32_t ms)
{
    return kymo_is_longer(since, kymo_loop_time(), ms);
}

enum kymo_socket_role {
    KYMO_NO_ROLE,
    KYMO_CONNECTION,
    KYMO_LISTENER
};

/* It takes any number. */
enum kymo_socket_role kymo_role_of(int descriptor);

/* Whether the program has a handler for SIGCHLD. */
bool kymo_handles_children(void);

/*
 * Sets `executor`, which may be NULL if there is no room, and the thread's node. False if it must
 * be asked again later. Without `is_needed`, the thread may well have no loop.
 */
bool kymo_lend_executor(struct kymo_idle_thread *thread, bool is_needed, bool is_first_try,
                        kymo_executor **executor);
void kymo_take_executor_back(kymo_executor *executor);

/* Begins an iteration that counts. */
void kymo_begin_iteration(kymo_executor *executor, kymo_node *node);

/* Quicker forms for the next iterations of that loop. Only these two need an executor. */
void kymo_end_steady_iteration(kymo_executor *executor);
void kymo_begin_steady_iteration(kymo_executor *executor, kymo_node *node);

/* Neither affects a run that the thread has open on another executor. handover.h has the marks. */
void kymo_begin_tentative_iteration(kymo_executor *executor, uint64_t mark);
void kymo_set_idle(kymo_executor *executor, uint64_t mark);

/* Makes the open iteration tentative, from its start. One that is so already keeps its mark. */
void kymo_make_tentative(kymo_executor *executor, uint64_t mark);

/* Ends the open iteration as a run, even if it is tentative. */
void kymo_bill_iteration(kymo_executor *executor, kymo_node *node);

/* These three may be called for another thread's executor. */
bool kymo_is_idle(const kymo_executor *executor);
bool kymo_is_in_iteration(const kymo_executor *executor);

/* Its runs may end with a wait for its turn that the model is not told of. Only samples can tell.
 */
void kymo_doubt_turns(kymo_executor *executor);

uint64_t kymo_iterations_billed(const kymo_executor *executor);
uint64_t kymo_iteration_start(const kymo_executor *executor);

#endif
