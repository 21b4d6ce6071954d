/*
 * Channels, mutexes and condition variables, for fibers of any group and for plain threads. Waiters
 * are served in order. All calls are safe in any thread, but not in a signal handler or an
 * interrupt. NULL gives -EINVAL, or where there is no result, does nothing. Include <kymo/fiber.h>
 * instead.
 */
#ifndef KYMO_FIBER_SYNC_H
#define KYMO_FIBER_SYNC_H

#include <kymo/api.h>

/* A deadline is nanoseconds of CLOCK_MONOTONIC. One that has passed, such as 0, never waits. */
#define KYMO_NO_DEADLINE UINT64_MAX

/* Now plus `ns`, or KYMO_NO_DEADLINE if that would overflow. */
KYMO_API uint64_t kymo_deadline_in(uint64_t ns);

typedef struct kymo_channel kymo_channel;

/*
 * Makes a channel that carries copies of `item_size` bytes. With no capacity, a send waits for its
 * receiver. The caller must destroy it. Returns NULL without memory.
 */
KYMO_API kymo_channel *kymo_channel_create(size_t item_size, size_t capacity);

/* Frees the channel and the items in it. No call may be waiting on it or come later. */
KYMO_API void kymo_channel_destroy(kymo_channel *channel);

/* Errors, after which nothing was moved: -ETIMEDOUT; -ECANCELED; -EPIPE once it is closed. */
KYMO_API int kymo_channel_send(kymo_channel *channel, const void *item, uint64_t deadline);
KYMO_API int kymo_channel_receive(kymo_channel *channel, void *item, uint64_t deadline);

/* Closes the channel, and wakes all its waiters. The items in it can still be received. */
KYMO_API void kymo_channel_close(kymo_channel *channel);

/*
 * Both are ready for use as zeros, need no clean-up, and must not be copied, or freed while a call
 * on them has yet to return.
 */
typedef struct kymo_mutex {
    uintptr_t private_[6];
} kymo_mutex;

typedef struct kymo_condition {
    uintptr_t private_[6];
} kymo_condition;

/* Cancellation does not end its wait. Errors: -ETIMEDOUT, and -EDEADLK for its holder. */
KYMO_API int kymo_mutex_lock(kymo_mutex *mutex, uint64_t deadline);

/* Aborts the program unless the caller holds the mutex. */
KYMO_API void kymo_mutex_unlock(kymo_mutex *mutex);

/* The caller holds the mutex before and after, even with an error: -ETIMEDOUT or -ECANCELED. */
KYMO_API int kymo_condition_wait(kymo_condition *condition, kymo_mutex *mutex, uint64_t deadline);
KYMO_API void kymo_condition_signal(kymo_condition *condition);
KYMO_API void kymo_condition_broadcast(kymo_condition *condition);

#endif
