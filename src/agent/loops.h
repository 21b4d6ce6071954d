/*
 * Tracks each thread's event loops, from the waits that it makes.
 *
 * A wait is identified by its call site and its depth in the stack. Depth alone is not enough:
 * libuv's wait has 12 KiB of events on the stack, so it is deeper than its timers' handlers.
 *
 * A new wait may be a nested loop inside a handler, or the real loop that follows start-up. That
 * shows only later, by whether the thread comes back to the earlier wait. So a thread has a few
 * candidate loops at once, each with an executor. One is billed, and the others are tentative.
 */
#ifndef KYMO_AGENT_LOOPS_H
#define KYMO_AGENT_LOOPS_H

#include "agent/next.h"
#include "format/hints.h"
#include "port/agent/agent.h"

#define KYMO_LOOPS_MAX 4u

enum {
    KYMO_NO_DESCRIPTOR = -1,
    KYMO_SEVERAL_DESCRIPTORS = -2
};

struct kymo_wait {
    uintptr_t site;
    uintptr_t depth;
    /* The address of its array or fd_set, and the end of an array. */
    uintptr_t list;
    uintptr_t list_end;
    /* The epoll descriptor, or else the only one that is waited for. */
    int descriptor;
    /* The descriptors of a list of just two, and otherwise negative. */
    int pair[2];
    bool is_epoll;
    bool is_select;
    bool may_block;
    /*
     * The list is short but not on the stack, so it is safe to read only once the kernel has
     * accepted it. Until then the previous wait's descriptors are assumed.
     */
    bool is_unread;
};

struct kymo_loop {
    /* The loop's latest wait. */
    struct kymo_wait wait;
    /* NULL until the loop needs an executor. */
    kymo_executor *executor;
    /* How often the thread has come back to the wait. A steady loop stops counting. */
    uint32_t iterations;
    bool has_blocked;
    bool is_not_a_loop;
    /*
     * The lock of names was taken when the loop asked for an executor, so it must ask again. The
     * second flag is that request's `is_needed`.
     */
    bool awaits_executor;
    bool needs_executor;
    /* The runs that its executor already had from earlier loops. */
    uint64_t runs_before;
    /* The counter at the loop's first wait, and after its latest wait on the slow path. */
    uint64_t first_wait_at;
    uint64_t woke_at;
    /* When the thread first polled the same epoll from elsewhere during this run, or 0. */
    uint64_t repolled_at;
};

struct kymo_thread_loops {
    /* The billed loop, if it is innermost and trusted. Its waits take the fast path. */
    struct kymo_loop *steady;
    struct kymo_loop *billed;
    kymo_node *node;
    /* Set during a change, so that a signal handler that waits leaves these fields alone. */
    bool is_changing;
    struct kymo_executor_pool *pool;
    /* Outermost first. */
    uint32_t count;
    struct kymo_loop list[KYMO_LOOPS_MAX];
};

extern __attribute__((visibility("hidden"))) PER_THREAD struct kymo_thread_loops kymo_loops;

/* Starts tracking loops. Until it has succeeded, waits only pass through. */
bool kymo_follow_loops(void);

struct kymo_loop *kymo_before_wait_slow(const struct kymo_wait *wait);
void kymo_after_wait_slow(struct kymo_loop *loop);

/* Hand the result to kymo_after_wait. Neither changes errno. */
KYMO_HOT struct kymo_loop *kymo_before_wait(struct kymo_wait wait)
{
    struct kymo_loop *loop = kymo_loops.steady;

    if (kymo_unlikely(loop == NULL || loop->wait.site != wait.site ||
                      loop->wait.depth != wait.depth ||
                      (loop->wait.descriptor != wait.descriptor &&
                       !(wait.is_unread && loop->wait.list_end == wait.list_end))))
        return kymo_before_wait_slow(&(struct kymo_wait){wait.site,
                                                         wait.depth,
                                                         wait.list,
                                                         wait.list_end,
                                                         wait.descriptor,
                                                         {wait.pair[0], wait.pair[1]},
                                                         wait.is_epoll,
                                                         wait.is_select,
                                                         wait.may_block,
                                                         wait.is_unread});
    if (!wait.is_unread) {
        loop->wait.pair[0] = wait.pair[0];
        loop->wait.pair[1] = wait.pair[1];
    }
    loop->has_blocked |= wait.may_block;
    kymo_end_iteration(loop->executor);
    return loop;
}

KYMO_HOT void kymo_after_wait(struct kymo_loop *loop)
{
    if (kymo_likely(loop != NULL && loop == kymo_loops.steady))
        kymo_begin_iteration(loop->executor, kymo_loops.node);
    else if (loop != NULL)
        kymo_after_wait_slow(loop);
}

/* Updates the loop once an unread list has been read into `wait`. `loop` may be NULL. */
void kymo_learn_descriptors(struct kymo_loop *loop, const struct kymo_wait *wait);

/* Ends any loop whose last descriptor this is. It is being closed now, or was closed unseen. */
void kymo_end_descriptor(int descriptor, bool is_closed_now);

/*
 * Ends the thread's loops: at a call of exit, perhaps from a handler, or after main has returned.
 */
void kymo_end_loops(bool is_exit_call);

/* A forked child calls this, to begin with no loops. */
void kymo_forget_loops(void);

#endif
