/*
 * Fibers on event-loop groups. Link with `pkg-config --libs kymo-fiber`.
 *
 * A call that waits suspends only its fiber, or blocks if a plain thread makes it. Every call is
 * safe in any thread unless it says "in a fiber", and none is safe in a signal handler or an
 * interrupt. Calls return a negative errno value on failure: -EINVAL for a NULL handle, and -EPERM
 * if a plain thread makes a call that is for a fiber. They may change errno, and after a wait so
 * may other fibers.
 */
#ifndef KYMO_FIBER_H
#define KYMO_FIBER_H

#include <kymo/fiber_io.h>
#include <kymo/fiber_sync.h>
#include <kymo/kymo.h>

/* Groups below the first number are shared. The rest are for fibers to reserve. */
#define KYMO_FIRST_DEDICATED_GROUP 128u
#define KYMO_GROUPS 256u

/* For the `group` of the options, where zero means the default. */
#define KYMO_IN_GROUP(group) ((group) + 1u)

#define KYMO_PRIORITY_MIN (-16)
#define KYMO_PRIORITY_MAX 15

/* The madvise for a fiber's stack in a long kymo_sleep. Neither loses the stack's content. */
#define KYMO_DORMANCY_COLD 1u
#define KYMO_DORMANCY_PAGE_OUT 2u

typedef struct kymo_fiber kymo_fiber;

/* Zero in any field but `size` means the default. */
struct kymo_fiber_options {
    /* sizeof(struct kymo_fiber_options) */
    size_t size;
    /* The node that it is billed to. Copied. Default: "(unnamed)". */
    const char *name;
    /* 16 KiB to 1 GiB, rounded up to pages. Default 128 KiB. */
    size_t stack_size;
    /* KYMO_IN_GROUP(n). Default: its parent's, or group 0 from a plain thread. */
    uint32_t group;
    /* KYMO_PRIORITY_MIN to _MAX. A ready fiber always runs before those of a lower one. */
    int32_t priority;
    /* For sleeps of at least this long. Default 1 s. */
    uint64_t dormancy_after_ns;
    /* KYMO_DORMANCY_COLD or KYMO_DORMANCY_PAGE_OUT. Default: no advice. */
    uint64_t dormancy;
};

/*
 * Makes a fiber ready, and starts its group's thread if need be. The caller owns `*fiber` until
 * kymo_join or kymo_detach; with NULL it is detached. `options` is copied, and may be NULL. Errors:
 * -EINVAL, -ENOMEM, -EMFILE or -EAGAIN from starting the group, -ESHUTDOWN, and -EPERM for a
 * dedicated group that the caller neither is in nor has reserved.
 */
KYMO_API int kymo_spawn(kymo_fiber **fiber, const struct kymo_fiber_options *options,
                        void (*body)(void *), void *argument);

/* Waits for the fiber's end, even if the caller is cancelled, and frees it. -EDEADLK for itself. */
KYMO_API int kymo_join(kymo_fiber *fiber);

/*
 * Frees the fiber once it has ended. Using a handle after this or kymo_join may abort the program.
 */
KYMO_API int kymo_detach(kymo_fiber *fiber);

/*
 * Asks the fiber to end. Its present wait and all later ones give -ECANCELED, and it ends when its
 * body returns, so a running fiber is never cut off. It must still be joined or detached.
 */
KYMO_API int kymo_cancel(kymo_fiber *fiber);

/* Whether the calling fiber has been asked to end. 0 for a plain thread. */
KYMO_API int kymo_is_cancelled(void);

/* In a fiber: with 0, its waits ignore cancellation, as for clean-up. Returns the old setting. */
KYMO_API int kymo_allow_cancel(int is_cancellable);

/* Lets ready fibers of the same or a higher priority run. For a plain thread, sched_yield. */
KYMO_API void kymo_yield(void);

/* Waits for at least `ns` nanoseconds. Errors: -ECANCELED. */
KYMO_API int kymo_sleep(uint64_t ns);

/* In a fiber: returns its group's number. */
KYMO_API int kymo_current_group(void);

/*
 * In a fiber: moves to that group, and so to another thread. `group` is the number itself, without
 * KYMO_IN_GROUP. The fiber must hold no pthread mutex, and no pointer to errno or other
 * thread-local data, which a compiler may keep within a function. Errors: -EBUSY while pinned, and
 * those of kymo_spawn.
 */
KYMO_API int kymo_migrate(unsigned group);

/* In a fiber: each pin refuses migration until its unpin. An unpin without one gives -EINVAL. */
KYMO_API int kymo_pin(void);
KYMO_API int kymo_unpin(void);

/*
 * In a fiber: reserves an empty dedicated group to migrate to, and returns its number. Errors:
 * -EALREADY, -EAGAIN if none is free, and those of starting a group.
 */
KYMO_API int kymo_group_reserve(void);

/*
 * In a fiber: releases its reserved group, as its end does too. Errors: -EINVAL if it has none;
 * -EBUSY while it is in that group.
 */
KYMO_API int kymo_group_release(void);

/*
 * Refuses new fibers, cancels all, waits for their ends, and stops the groups' threads. A later
 * kymo_spawn starts afresh. Handles must still be joined or detached. Errors: -EDEADLK in a
 * fiber; -ETIMEDOUT, after which spawns are still refused and it may be called again.
 */
KYMO_API int kymo_fiber_shutdown(uint64_t deadline);

#endif
