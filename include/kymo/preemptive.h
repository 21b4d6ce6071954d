/*
 * Hooks for a preemptive kernel, beside those of <kymo/account.h>. From them a report names
 * starvation, deadlock, priority inversion and missed deadlines.
 *
 * All are safe in any thread, signal handler or interrupt, also before kymo_start. They accept a
 * NULL executor. An object is any word but zero, such as the address of a lock or a queue.
 */
#ifndef KYMO_PREEMPTIVE_H
#define KYMO_PREEMPTIVE_H

#include <kymo/account.h>

/*
 * Larger is more urgent, from -32,768 to 32,767. From the first call on, the task is taken to be
 * ready until it blocks, even while it is switched out. kymo_on_wake makes it ready again.
 */
KYMO_API void kymo_on_priority(kymo_executor *executor, uintptr_t task, int priority);

/* The task waits for the object. That is 0 for a delay, or if it is not known. */
KYMO_API void kymo_on_block(kymo_executor *executor, uintptr_t task, uintptr_t object);

/* Around the time for which the task holds a lock. They are not for queues or signals. */
KYMO_API void kymo_on_acquire(kymo_executor *executor, uintptr_t task, uintptr_t object);
KYMO_API void kymo_on_release(kymo_executor *executor, uintptr_t task, uintptr_t object);

/* The name is copied. Errors: -EINVAL for a NULL or empty name, or object 0; -ENOSPC; -ENOMEM. */
KYMO_API int kymo_name_object(uintptr_t object, const char *name);
KYMO_API int kymo_name_interrupt(uintptr_t vector, const char *name);

/*
 * The most that a task of this node may take from a wake-up to its next block, or 0 for no limit.
 * The latest holds for the whole recording. Errors: -EINVAL for NULL, -ENOSPC.
 */
KYMO_API int kymo_node_set_deadline(kymo_node *node, uint64_t ns);

/* For the kernel's heap. An address of 0 is an allocation that failed. */
KYMO_API void kymo_on_allocate(uintptr_t address, size_t size);
KYMO_API void kymo_on_free(uintptr_t address, size_t size);

#if !KYMO_WITH_ACCOUNTING
#define kymo_on_priority(executor, task, priority)                                                 \
    ((void)(executor), (void)(task), (void)(priority))
#define kymo_on_block(executor, task, object) ((void)(executor), (void)(task), (void)(object))
#define kymo_on_acquire(executor, task, object) ((void)(executor), (void)(task), (void)(object))
#define kymo_on_release(executor, task, object) ((void)(executor), (void)(task), (void)(object))
#endif

#endif
