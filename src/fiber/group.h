/*
 * Fibers and their groups. A group's lock guards its queues, its figures and its members' states.
 * It is never held while a fiber runs, so any thread can wake, spawn and look while one hangs.
 *
 * Each group has a spin lock for its queues and figures, which is let go before any switch. So
 * another thread can wake, spawn or take a snapshot while a fiber hangs, and the figures are true
 * at once. A fiber switches straight to the next, and the group's loop runs only for timers,
 * descriptors and sleep.
 *
 * A fiber carries its own entry of the table of tasks, so a million of them need no lookup and no
 * limit. The gauges that must add up are one cache line with two copies in the region, each with
 * its own version, so a reader outside is neither starved by a busy writer nor stopped by a dead
 * one.
 */
#ifndef KYMO_FIBER_GROUP_H
#define KYMO_FIBER_GROUP_H

#include "core/runtime.h"
#include "fiber/context.h"
#include "fiber/fatal.h"
#include "fiber/stacks.h"
#include "fiber/timers.h"

#include <kymo/fiber.h>

#include <pthread.h>

#define FIBER_MAGIC 0x6b666962u
#define PRIORITIES (KYMO_PRIORITY_MAX - KYMO_PRIORITY_MIN + 1)

/* How a fiber waits, beside the KYMO_TASK_ flags for that. */
#define WAIT_FLAGS                                                                                 \
    (KYMO_TASK_TIMER_WAIT_FLAG | KYMO_TASK_DESCRIPTOR_WAIT_FLAG | KYMO_TASK_FILE_WAIT_FLAG |       \
     KYMO_TASK_FILE_PENDING_FLAG)
#define WAITS_FOR_INTERRUPT 0x100u
#define WAITS_DORMANT 0x200u
#define WAITS_COLD 0x400u
#define WAITS_CANCELLABLY 0x800u

struct waiter;

/* A fiber's neighbour in its slab may be in another group, so the two share no cache line. */
struct kymo_fiber {
    /* The link in a ready queue, in a group's arrivals, or in a slab's free list. */
    _Alignas(CACHE_LINE) struct kymo_fiber *next;
    /* It changes only under the locks of both groups. */
    struct group *group;
    uint8_t state;
    /* Its priority, counted from the highest. */
    uint8_t level;
    bool is_cancelled;
    bool is_cancellable;
    uint16_t waits;
    /* Why its latest wait ended: 0, -ETIMEDOUT or -ECANCELED. */
    int16_t wake_result;
    struct kymo_task_slot slot;
    struct context context;
    struct stack stack;
    struct timer timer;
    struct link membership;

    uint32_t magic;
    uint32_t pins;
    bool is_detached;
    uint8_t dormancy;
    /* Calls of input and output since it last waited. */
    uint16_t quick_calls;
    uint64_t dormancy_after_ns;
    void (*body)(void *);
    void *argument;
    struct waiter *joiner;
    struct group *reservation;
    struct slab *slab;
};

#define IS_SEEN_AS(member, seen)                                                                   \
    (offsetof(struct kymo_fiber, member) ==                                                        \
     offsetof(struct kymo_fiber, slot) + offsetof(struct kymo_fiber_view, seen))

_Static_assert(IS_SEEN_AS(slot.task, task) && IS_SEEN_AS(context.stack_pointer, stack_pointer) &&
                   IS_SEEN_AS(stack.bottom, stack_bottom) && IS_SEEN_AS(stack.size, stack_size),
               "the watcher finds a fiber's stack by these");

struct ready_queue {
    struct kymo_fiber *first;
    struct kymo_fiber *last;
};

/* Work that a fiber leaves to the group's loop, since the fiber must be off its stack by then. */
struct deferred_work {
    struct kymo_fiber *fiber;
    /* The group to migrate to. With NULL, the work is to give madvise the fiber's stack. */
    struct group *target;
};

/* A group is never freed. */
struct group {
    spinlock lock;
    /* A bit for each level that has a ready fiber. */
    uint32_t ready_levels;
    /* The dispatches that are left before the loop checks timers, descriptors and arrivals. */
    uint32_t pass_left;
    /* Its thread is in epoll, and has not been told to leave it. */
    bool is_asleep;
    bool is_stopping;
    /* The running fiber, or NULL in the loop. Only the group's thread writes it. */
    struct kymo_fiber *current;
    struct kymo_fiber *arrivals;
    kymo_executor *executor;
    /* The group's entry in the region, and the current copy of the gauges there. */
    struct kymo_group_entry *shared;
    struct kymo_group_gauges *shared_gauges;
    struct kymo_group_gauges gauges;
    uint64_t words[KYMO_GROUP_WORDS];
    struct list members;
    struct ready_queue queues[PRIORITIES];

    /* Only its thread uses these. */
    struct timer *timers;
    /* Counts the fibers that wait for a descriptor or for io_uring, and so need a poll. */
    uint32_t pollers;
    bool has_just_polled;
    uint64_t next_poll_ns;
    struct deferred_work deferred_work;
    struct context loop;
    struct warm_stacks warm;
    struct kymo_fiber *spare_record;
    struct file_queue *files;

    /* Counts threads that have unlocked and are about to write to wake_fd, which must stay open. */
    uint32_t wakers;

    /* These change only while it has no thread. */
    unsigned id;
    int epoll;
    int wake_fd;
    pthread_t thread;
};

/* The group whose thread this is. Initial-exec, so that a signal handler can read it. */
extern __attribute__((visibility("hidden"),
                      tls_model("initial-exec"))) _Thread_local struct group *kymo_own_group;

/* NULL for a plain thread. Do not keep it across kymo_migrate. */
HOT struct kymo_fiber *current_fiber(void)
{
    struct group *group = kymo_own_group;

    if (likely(group != NULL))
        return group->current;
    refuse_forked_child();
    return NULL;
}

/* Returns the name of the fiber's node. Safe in a signal handler. */
const char *kymo_fiber_name(const struct kymo_fiber *fiber);

/* NULL if it was never started. */
struct group *kymo_find_group(unsigned id);

/* Gives the group, and starts its thread if need be. */
int kymo_open_group(unsigned id, struct group **group);

/* Once no fiber is left, ends every group's thread. */
void kymo_stop_groups(void);

/* Starts a thread that takes none of the program's signals. Returns 0 or a negative error. */
int kymo_start_helper_thread(pthread_t *thread, void *(*body)(void *));

/* The body of a group's thread. */
void *kymo_run_loop(void *argument);

/* Locks and returns the fiber's group. Any thread may call it, even while the fiber migrates. */
struct group *kymo_lock_group_of(const struct kymo_fiber *fiber);

/* The rest is called under the group's lock. */

void kymo_publish_gauges(struct group *group);
void kymo_share_group(struct group *group);

/* Publishes only these two gauges, which is enough where no other has changed. */
HOT void publish_ready_and_waiting(struct group *group)
{
    /* As two loads: one wide load would wait for the narrow stores before it to reach the cache. */
    kymo_store(&group->shared_gauges->ready_and_waiting,
               (uint64_t)kymo_load(&group->gauges.waiting) << 32 | kymo_load(&group->gauges.ready));
}

HOT void set_word(struct group *group, enum kymo_group_word word, uint64_t value)
{
    group->words[word] = value;
    kymo_store(&group->shared->words[word], value);
}

HOT void count_word(struct group *group, enum kymo_group_word word)
{
    set_word(group, word, group->words[word] + 1);
}

#endif
