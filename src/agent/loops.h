/*
 * Which of a thread's waits is its event loop's own.
 *
 * A wait is known by where it is called from, and how deep in the stack. Depth alone will not do:
 * libuv's wait has 12 KiB of events on the stack, so it is deeper than its timers' handlers.
 *
 * Nothing at a wait tells a loop inside a handler from the loop that follows start-up. Only later
 * does the thread come back to the wait before, or never. So it has a few loops at once, each with
 * an executor. The time of one is billed, and that of the others is held in doubt.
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
    /* Where its list or set is, and where a list ends. */
    uintptr_t list;
    uintptr_t list_end;
    /* The epoll descriptor, or else the only one that is waited for. */
    int descriptor;
    /* Where a list has just two, those; else negative. */
    int pair[2];
    bool is_epoll;
    bool is_select;
    bool may_block;
    /* Its short list cannot be read until the kernel has accepted it, so the last one's stands in.
     */
    bool is_unread;
};

struct kymo_loop {
    /* Its latest. */
    struct kymo_wait wait;
    /* NULL until it needs one. */
    kymo_executor *executor;
    /* How often the thread has come back to it, as far as that matters. */
    uint32_t turns;
    bool has_blocked;
    bool is_no_loop;
    /* Another thread had the lock when it asked for an executor, and whether it had to have one. */
    bool awaits_executor;
    bool needs_executor;
    /* Those that its executor had from earlier loops. */
    uint64_t runs_before;
    /* kymo_turn_time at its first wait, and after its latest one in doubt. */
    uint64_t first;
    uint64_t woke;
    /* In its present run: when the thread first looked at the same epoll from elsewhere, or 0. */
    uint64_t served;
};

struct kymo_thread_loops {
    /* The billed loop, if it is the latest and has nothing more to prove. */
    struct kymo_loop *settled;
    struct kymo_loop *billed;
    kymo_node *node;
    /* A handler has interrupted a change to these. */
    bool is_changing;
    struct kymo_seat *seat;
    /* Outermost first. */
    uint32_t count;
    struct kymo_loop list[KYMO_LOOPS_MAX];
};

extern __attribute__((visibility("hidden"))) PER_THREAD struct kymo_thread_loops kymo_loops;

/* Until this has succeeded, waits only pass through. */
bool kymo_follow_loops(void);

struct kymo_loop *kymo_before_other_wait(const struct kymo_wait *wait);
void kymo_after_other_wait(struct kymo_loop *loop);

/* Hand the result to kymo_after_wait. Neither changes errno. */
KYMO_HOT struct kymo_loop *kymo_before_wait(struct kymo_wait wait)
{
    struct kymo_loop *loop = kymo_loops.settled;

    if (kymo_unlikely(loop == NULL || loop->wait.site != wait.site ||
                      loop->wait.depth != wait.depth ||
                      (loop->wait.descriptor != wait.descriptor &&
                       !(wait.is_unread && loop->wait.list_end == wait.list_end))))
        return kymo_before_other_wait(&(struct kymo_wait){wait.site,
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
    kymo_end_turn(loop->executor);
    return loop;
}

KYMO_HOT void kymo_after_wait(struct kymo_loop *loop)
{
    if (kymo_likely(loop != NULL && loop == kymo_loops.settled))
        kymo_begin_turn(loop->executor, kymo_loops.node);
    else if (loop != NULL)
        kymo_after_other_wait(loop);
}

/* After a wait whose list was unread, and has now been read into `wait`. `loop` may be NULL. */
void kymo_learn_descriptors(struct kymo_loop *loop, const struct kymo_wait *wait);

/* A loop ends with its last descriptor, which is closed now, or was at some time unseen. */
void kymo_end_descriptor(int descriptor, bool is_closed_now);

/* The program calls exit, perhaps from a handler, or else is past the end of main. */
void kymo_end_loops(bool is_exit_call);

/* For a forked child. */
void kymo_forget_loops(void);

#endif
