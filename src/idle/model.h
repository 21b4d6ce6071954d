/*
 * When a thread is idle. The model is fed a thread's waits, and cuts its time into runs through
 * port.h. It needs every wait, so host/sampler/outside has the same rules for waits that are
 * sampled.
 *
 * A thread is idle while new work for its loop would wake it:
 *
 * - A loop is a set of descriptors, not a place in the code. Every wait for that set is idle, from
 *   any depth. A wait for another set is part of a run, unless it turns out to be the next loop.
 * - Workers that share a loop are also idle where their pool parks.
 * - A loop that never blocks is idle in the nap that follows a poll that found nothing.
 *
 * Time that may be start-up, shutdown or a worker's job is in doubt, and no reader counts it.
 */
#ifndef KYMO_IDLE_MODEL_H
#define KYMO_IDLE_MODEL_H

#include "format/hints.h"
#include "idle/port.h"

#include <stddef.h>

enum kymo_wait_kind {
    /* The kernel keeps the set of these two, and one descriptor stands for it. */
    KYMO_EPOLL,
    KYMO_RING,
    KYMO_POLL,
    KYMO_SELECT,
    /* A wait for another thread, on a futex or a condition. */
    KYMO_PARK,
    KYMO_NAP
};

enum {
    KYMO_NO_DESCRIPTOR = -1,
    KYMO_SEVERAL_DESCRIPTORS = -2
};

struct kymo_wait {
    /* Its place: the address that the call returns to, and the stack pointer. */
    uintptr_t site;
    uintptr_t depth;
    /* The address of its array or fd_set, and the end of an array. */
    uintptr_t list;
    uintptr_t list_end;
    /* The descriptor of the set, or else the only one that is waited for. */
    int descriptor;
    /* The first and the last descriptor of a list. They are negative if they are not known. */
    int ends[2];
    enum kymo_wait_kind kind;
    /* For a park, this says that it has no timeout. */
    bool may_block;
    /* The list could not be read before the call, so the previous wait's is assumed. */
    bool is_unread;
    /* It is a pselect, which a signal can end with no descriptor to tell of it. */
    bool awaits_signals;
};

struct kymo_loop {
    /* The loop's latest wait. It is a park for a worker that has not had a turn at the set. */
    struct kymo_wait wait;
    /* NULL until the loop needs an executor. */
    kymo_executor *executor;
    /* How often the thread has come back to the wait. A steady loop stops counting. */
    uint32_t iterations;
    /* How many waits in a row have found nothing. */
    uint32_t empty_waits;
    bool has_blocked;
    bool has_found_work;
    bool is_not_a_loop;
    /* The port could not lend an executor just then. The second flag is for the next request. */
    bool awaits_executor;
    bool needs_executor;
    /* How long this run has waited for other threads with no timeout, and since when it does so. */
    uint64_t joined_time;
    uint64_t joining_since;
    /* This run has the first nap. That was a handler's if the loop blocks next, and else idle. */
    bool has_first_nap;
    /* How many runs have begun since the process was told to end. */
    uint32_t ending_turns;
    /* Hashes of the place that it waited in before the latest one, and of its nap's. Or 0. */
    uint64_t other_place;
    uint64_t nap_place;
    /* A hash of the place of its latest sleep, and of `empty_waits` then. */
    uint64_t last_sleep;
    /* The runs that its executor already had from earlier loops. */
    uint64_t runs_before;
    /* The time of the loop's first wait, and of the end of its latest wait on the slow path. */
    uint64_t first_wait_at;
    uint64_t woke_at;
};

#define KYMO_POLL_ENTRY_BYTES 8u
#define KYMO_LOOPS_MAX 4u
#define KYMO_PARK_PLACES 8u
#define KYMO_WORKER_POOLS 64u
#define KYMO_TRACKED_EPOLLS 256u

/* The threads that one loop in the code has started. They all write here, with relaxed stores. */
struct kymo_worker_pool {
    uint64_t origin;
    /* Where they park between jobs. The list is settled once a thread has come back to a place. */
    uint64_t places[KYMO_PARK_PLACES];
    bool is_settled;
    /* How deep in the stack that place is. */
    uintptr_t depth;
    /* The place in which one has parked between its turns at a shared epoll. */
    uint64_t turn_place;
    /* The name of one that went to serve an epoll as it started, and where it parked before. */
    uint64_t server_name;
    uint64_t server_prelude;
};

struct kymo_epoll_users {
    int descriptor;
    uint32_t creator;
    uint32_t waiter;
    bool is_shared;
    /* A thread has come to it from a park, so its users seem to take turns. */
    bool has_turns;
    /* The executor of the latest thread to come to it. */
    kymo_executor *latest;
    /* One thread has come to it while another was idle, so no lock lets them in one at a time. */
    bool has_overlap;
};

/* It starts as zeros. */
struct kymo_idle_process {
    /* When it was last told to end, or 0. */
    uint64_t ending_at;
    struct kymo_worker_pool pools[KYMO_WORKER_POOLS];
    struct kymo_epoll_users epolls[KYMO_TRACKED_EPOLLS];
};

/* It starts as zeros, apart from the first group of fields. */
struct kymo_idle_thread {
    struct kymo_idle_process *process;
    uint32_t id;
    bool is_main;
    /* A hash of the name that the program gave it, or 0. */
    uint64_t name;
    /* A hash of its function and of the place that created it, or 0; and when it started. */
    uint64_t origin;
    uint64_t started_at;
    /* An address that is at the same distance from the frames in all threads of one origin. */
    uintptr_t stack_top;
    kymo_node *node;

    /* The billed loop, if it is innermost and trusted. Its waits can take the fast path. */
    struct kymo_loop *steady;
    /* The loop whose runs count. The others are candidates, whose runs are in doubt. */
    struct kymo_loop *billed;
    /* Outermost first. */
    uint32_t count;
    struct kymo_loop loops[KYMO_LOOPS_MAX];

    bool has_polled;
    bool has_rested;
    uint64_t last_park;
    struct kymo_worker_pool *pool;
    /* For a thread with no origin, or when the process has no room for its pool. */
    struct kymo_worker_pool own_pool;
};

static inline uint64_t kymo_mix(uint64_t one, uint64_t other)
{
    return (one * UINT64_C(0x9e3779b97f4a7c15) + other) * UINT64_C(0xbf58476d1ce4e5b9) | 1;
}

/* For a wait on descriptors. Hand the loop to kymo_idle_after_wait, with the number found ready. */
struct kymo_loop *kymo_idle_before_wait(struct kymo_idle_thread *thread,
                                        const struct kymo_wait *wait);
void kymo_idle_after_wait(struct kymo_idle_thread *thread, struct kymo_loop *loop, long found);

/* These two do the same for the steady loop's usual wait. For any other they give NULL or false. */
KYMO_HOT struct kymo_loop *kymo_idle_before_steady_wait(const struct kymo_idle_thread *thread,
                                                        struct kymo_wait wait)
{
    struct kymo_loop *loop = thread->steady;

    if (kymo_unlikely(loop == NULL || loop->wait.site != wait.site ||
                      loop->wait.depth != wait.depth ||
                      (loop->wait.descriptor != wait.descriptor &&
                       !(wait.is_unread && loop->wait.list_end == wait.list_end))))
        return NULL;
    if (wait.kind > KYMO_RING && !wait.is_unread) {
        loop->wait.ends[0] = wait.ends[0];
        loop->wait.ends[1] = wait.ends[1];
    }
    if (wait.may_block)
        loop->has_blocked = true;
    kymo_end_steady_iteration(loop->executor);
    return loop;
}

KYMO_HOT bool kymo_idle_after_steady_wait(const struct kymo_idle_thread *thread,
                                          const struct kymo_idle_process *process,
                                          struct kymo_loop *loop, long found)
{
    if (kymo_unlikely(loop != thread->steady ||
                      __atomic_load_n(&process->ending_at, __ATOMIC_RELAXED) != 0))
        return false;
    kymo_begin_steady_iteration(loop->executor, thread->node);
    loop->empty_waits = found == 0 ? loop->empty_waits + 1 : 0;
    return true;
}

/* Updates the loop once an unread list has been read into `wait`. */
void kymo_idle_learn_list(struct kymo_idle_thread *thread, struct kymo_loop *loop,
                          const struct kymo_wait *wait);

/* A busy server may accept one client after another, and poll only when none is left. */
void kymo_idle_accept(struct kymo_idle_thread *thread);

/* It starts another, which may take its young loop over. The run counts only if it comes back. */
void kymo_idle_start_thread(struct kymo_idle_thread *thread);

/* For a park or a nap. If the first is true, the second must follow it. */
bool kymo_idle_before_pause(struct kymo_idle_thread *thread, const struct kymo_wait *wait);
void kymo_idle_after_pause(struct kymo_idle_thread *thread, const struct kymo_wait *wait);

/* A quick test, without which a nap need not be told of. */
static inline bool kymo_may_nap(const struct kymo_idle_thread *thread)
{
    return thread->count != 0 && !thread->loops[thread->count - 1].has_blocked;
}

/* This also ends any loop of an earlier descriptor with that number, whose close went unseen. */
void kymo_idle_open_epoll(struct kymo_idle_thread *thread, int descriptor);

/* The first tells whether a close could end one of the thread's loops. */
bool kymo_idle_waits_for(const struct kymo_idle_thread *thread, int descriptor);
void kymo_idle_close(struct kymo_idle_thread *thread, int descriptor);

enum kymo_thread_end {
    /* It called exit, perhaps from a handler. */
    KYMO_CALLED_EXIT,
    /* It called _exit. Its run stays open, unless that is shutdown. */
    KYMO_CUT_OFF,
    KYMO_LEFT_MAIN,
    KYMO_LEFT_THREAD
};

void kymo_idle_end_thread(struct kymo_idle_thread *thread, enum kymo_thread_end how);

#endif
