/*
 * Billing an executor's time to named nodes.
 *
 * Everything here is safe in any thread, signal handler or interrupt, with one rule: the hooks of
 * one executor are called one at a time, as it runs one task at a time. Hooks accept NULL. Handles
 * are kymo's, and cannot be closed. They and adoptions may be made before kymo_start, and stay
 * valid for the life of the process. Names are copied, up to 255 bytes.
 */
#ifndef KYMO_ACCOUNT_H
#define KYMO_ACCOUNT_H

#include <kymo/api.h>

/* Anything that runs tasks one at a time: an event loop, a worker thread, an interrupt tier. */
typedef struct kymo_executor kymo_executor;

/* A name that tasks are billed to. */
typedef struct kymo_node kymo_node;

/* Nodes and executors with names and task ids of their own, as for a library. */
typedef struct kymo_set kymo_set;

/*
 * Every call gives a new executor, or past max_executors "(other)", which all of those share.
 * Returns NULL for a NULL or empty name, when there is no room for the name, and on firmware past
 * KYMO_MAX_EXECUTORS.
 */
KYMO_API kymo_executor *kymo_executor_open(const char *name);

/*
 * The same name gives the same node. Returns NULL for a NULL or empty name or without memory, and
 * the node "(other)" past max_nodes or when there is no room for the name.
 */
KYMO_API kymo_node *kymo_node_open(const char *name);

/* The same name gives the same set. Returns NULL for a NULL or empty name, or no room for it. */
KYMO_API kymo_set *kymo_set_open(const char *name);

/* As kymo_executor_open and kymo_node_open, which use the default set. NULL for a NULL set. */
KYMO_API kymo_executor *kymo_set_executor_open(kymo_set *set, const char *name);
KYMO_API kymo_node *kymo_set_node_open(kymo_set *set, const char *name);

/* The name is kymo's, and lasts as long as the process. NULL for NULL. */
KYMO_API const char *kymo_node_name(const kymo_node *node);

/*
 * Bills the runs of `task` that begin from now on, on any executor of the node's set, to `node`. A
 * task that no node adopted is billed to "(unnamed)". Errors: -EINVAL for NULL; -ENOSPC when the
 * table of tasks is full, after which the task is billed to "(other)".
 */
KYMO_API int kymo_node_adopt(kymo_node *node, uintptr_t task);

/*
 * For a task to call from its own body: adopts it, the present run included. Errors: -ESRCH outside
 * a run on an executor of the node's set, as when not recording; those of kymo_node_adopt.
 */
KYMO_API int kymo_node_adopt_current(kymo_node *node);

/*
 * kymo does not define this. A program that does has it called at each adoption, by the adopter, to
 * pass the name on to another tracer. The name is kymo's, and lasts as long as the process.
 */
KYMO_API void kymo_tracer_name_task(uintptr_t task, const char *name);

/* The executor starts a pass over its ready tasks. Reads no clock. */
KYMO_API void kymo_on_pass(kymo_executor *executor);

/* Around each run. The report warns of those that do not pair up. */
KYMO_API void kymo_on_run_begin(kymo_executor *executor, uintptr_t task);
KYMO_API void kymo_on_run_end(kymo_executor *executor, uintptr_t task);

/* Ends the current run, if any, and begins one of `next`, with one counter read. */
KYMO_API void kymo_on_switch(kymo_executor *executor, uintptr_t next);

/* Ends the current run, if any. Idle lasts until the next run begins. */
KYMO_API void kymo_on_idle(kymo_executor *executor);

/*
 * The task is about to be made ready. For an adopted task, the time from the first such call to its
 * next run is its wake delay. `executor` gives only the set, so any thread may call this at any
 * time.
 */
KYMO_API void kymo_on_wake(kymo_executor *executor, uintptr_t task);

/* The task is gone: it leaves its node, and its id may be used again. Any thread may call this. */
KYMO_API void kymo_on_task_end(kymo_executor *executor, uintptr_t task);

/*
 * A task's life cycle, recorded as the RTEMS events of the same names. Create also adopts the task
 * if `node` is not NULL, and delete is kymo_on_task_end in the default set.
 */
KYMO_API void kymo_on_task_create(kymo_node *node, uintptr_t task);
KYMO_API void kymo_on_task_start(uintptr_t task);
KYMO_API void kymo_on_task_restart(uintptr_t task);
KYMO_API void kymo_on_task_begin(uintptr_t task);
KYMO_API void kymo_on_task_exit(uintptr_t task);
KYMO_API void kymo_on_task_terminate(uintptr_t task);
KYMO_API void kymo_on_task_delete(uintptr_t task);

/* Bracket an interrupt or signal handler, to take its time out of whatever it interrupts. */
KYMO_API void kymo_on_interrupt_entry(uintptr_t vector);
KYMO_API void kymo_on_interrupt_exit(uintptr_t vector);

#if !KYMO_WITH_ACCOUNTING
#define kymo_on_pass(executor) ((void)(executor))
#define kymo_on_run_begin(executor, task) ((void)(executor), (void)(task))
#define kymo_on_run_end(executor, task) ((void)(executor), (void)(task))
#define kymo_on_switch(executor, next) ((void)(executor), (void)(next))
#define kymo_on_idle(executor) ((void)(executor))
#define kymo_on_wake(executor, task) ((void)(executor), (void)(task))
#endif

#if !KYMO_WITH_NESTING && !KYMO_WITH_EVENTS
#define kymo_on_interrupt_entry(vector) ((void)(vector))
#define kymo_on_interrupt_exit(vector) ((void)(vector))
#endif

#endif
