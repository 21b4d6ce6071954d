/*
 * Executors are never closed, so a thread takes a seat, which has its name and its executors, and
 * leaves it to the next thread of that name. All of these accept a NULL seat. Taking a seat and
 * borrowing an executor need the lock of names.
 */
#ifndef KYMO_AGENT_SEATS_H
#define KYMO_AGENT_SEATS_H

#include <kymo/account.h>

#include <stdbool.h>

#define KYMO_AGENT_EXECUTORS 512u

struct kymo_seat;

/* Logs the thread again if it has a new name since its first event. */
void kymo_follow_task_name(void);

/* NULL if none is left, or few are and it is not `needed`, as for a thread's first poll. */
struct kymo_seat *kymo_take_seat(bool is_main_thread, bool is_needed);
void kymo_leave_seat(struct kymo_seat *seat);

kymo_node *kymo_node_of_seat(const struct kymo_seat *seat);

/* NULL if there is no room for another. */
kymo_executor *kymo_borrow_executor(struct kymo_seat *seat);
void kymo_return_executor(struct kymo_seat *seat, kymo_executor *executor);

/* For a forked child, which has one thread. */
void kymo_empty_seats(void);

#endif
