/*
 * Billing an executor's time to named nodes.
 *
 * Everything here is safe in any thread, signal handler or interrupt, with one rule: the hooks of
 * one executor are called one at a time, as it runs one task at a time. Hooks accept NULL. Handles
 * and adoptions may be made before kymo_start, and stay valid for the life of the process.
 */
#ifndef KYMO_ACCOUNT_H
#define KYMO_ACCOUNT_H

#include <kymo/api.h>

/* Anything that runs tasks one at a time: an event loop, a worker thread, an interrupt tier. */
typedef struct kymo_executor kymo_executor;

/* A name that tasks are billed to. */
typedef struct kymo_node kymo_node;

/*
 * Every call gives a new executor. The name is copied, up to 255 bytes. Returns NULL for a NULL or
 * empty name, and past max_executors.
 */
KYMO_API kymo_executor *kymo_executor_open(const char *name);

/*
 * The same name gives the same node. The name is copied, up to 255 bytes. Returns NULL for a NULL
 * or empty name, and the node "(other)" past max_nodes.
 */
KYMO_API kymo_node *kymo_node_open(const char *name);

/*
 * Bills the runs of `task` that begin from now on to `node`. A task that no node adopted is billed
 * to "(unnamed)". Returns -EINVAL for NULL, and -ENOSPC when the table of tasks is full.
 */
KYMO_API int kymo_node_adopt(kymo_node *node, uintptr_t task);

/* The executor starts a pass over its ready tasks. Reads no clock. */
KYMO_API void kymo_on_pass(kymo_executor *executor);

KYMO_API void kymo_on_run_begin(kymo_executor *executor, uintptr_t task);
KYMO_API void kymo_on_run_end(kymo_executor *executor, uintptr_t task);

/* Ends the current run, if any, and begins one of `next`, with one counter read. */
KYMO_API void kymo_on_switch(kymo_executor *executor, uintptr_t next);

/* Ends the current run, if any. Idle lasts until the next run begins. */
KYMO_API void kymo_on_idle(kymo_executor *executor);

/* The task is gone: its node lets go of it, and the id may be used again. */
KYMO_API void kymo_on_task_end(kymo_executor *executor, uintptr_t task);

/*
 * A task's life cycle, recorded as the RTEMS events of the same names. Create also adopts the task
 * if `node` is not NULL, and delete lets go of it as kymo_on_task_end does.
 */
KYMO_API void kymo_on_task_create(kymo_node *node, uintptr_t task);
KYMO_API void kymo_on_task_start(uintptr_t task);
KYMO_API void kymo_on_task_restart(uintptr_t task);
KYMO_API void kymo_on_task_begin(uintptr_t task);
KYMO_API void kymo_on_task_exit(uintptr_t task);
KYMO_API void kymo_on_task_terminate(uintptr_t task);
KYMO_API void kymo_on_task_delete(uintptr_t task);

/* Bracket an interrupt or signal handler, to take its time out of the run that it interrupts. */
KYMO_API void kymo_on_interrupt_entry(uintptr_t vector);
KYMO_API void kymo_on_interrupt_exit(uintptr_t vector);

#endif
