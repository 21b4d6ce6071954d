/*
 * Executors are never closed, so threads reuse them. A thread acquires a pool, which has a name, a
 * node and a few executors, and leaves it to the next thread of that name. All of these accept a
 * NULL pool. Acquiring a pool and borrowing an executor need the lock of names.
 */
#ifndef KYMO_AGENT_EXECUTOR_POOL_H
#define KYMO_AGENT_EXECUTOR_POOL_H

#include <kymo/account.h>

#include <stdbool.h>

#define KYMO_AGENT_EXECUTORS 512u

struct kymo_executor_pool;

/* Logs the thread again if it has a new name since its first event. */
void kymo_follow_task_name(void);

/*
 * Returns NULL if no pool is left. Without `is_needed`, as for a thread's first poll, it does so
 * once half have been made.
 */
struct kymo_executor_pool *kymo_acquire_executor_pool(bool is_main_thread, bool is_needed);
void kymo_release_executor_pool(struct kymo_executor_pool *pool);

kymo_node *kymo_executor_pool_node(const struct kymo_executor_pool *pool);

/* NULL if there is no room for another. */
kymo_executor *kymo_borrow_executor(struct kymo_executor_pool *pool);
void kymo_return_executor(struct kymo_executor_pool *pool, kymo_executor *executor);

/* Frees every pool in a forked child, which has only one thread. */
void kymo_reset_executor_pools(void);

#endif
