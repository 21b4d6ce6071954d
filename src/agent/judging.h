/* What a wait says about a thread's loops. These change nothing. */
#ifndef KYMO_AGENT_JUDGING_H
#define KYMO_AGENT_JUDGING_H

#include "agent/loops.h"

static inline bool kymo_share_epoll(const struct kymo_wait *a, const struct kymo_wait *b)
{
    return a->is_epoll && b->is_epoll && a->descriptor == b->descriptor;
}

/* As a worker's is, that waits for one thing. */
static inline bool kymo_is_narrow(const struct kymo_wait *wait)
{
    return !wait->is_epoll && wait->descriptor != KYMO_SEVERAL_DESCRIPTORS;
}

/* The loop that the thread comes back to with this wait, or NULL. */
struct kymo_loop *kymo_find_loop(const struct kymo_wait *wait);

/* It is a client's wait for its connection, or a worker's sleep. */
bool kymo_is_no_loops_wait(const struct kymo_wait *wait);

/* Whether a first wait is enough to put the billed loop in doubt, as it may last for good. */
bool kymo_outranks(const struct kymo_wait *wait, const struct kymo_loop *billed);

/* For a loop that is not billed, and that the thread has come back to. */
bool kymo_takes_over(const struct kymo_loop *loop);

/* A look at what is ready, as a loop takes before its real wait, may be the first call seen. */
bool kymo_only_peeks(const struct kymo_loop *loop);

/* Whether a run that is still open may be called a stall. */
bool kymo_is_trusted(const struct kymo_loop *loop);

/* For its executor, while a turn is in doubt. */
uint64_t kymo_mark_of(const struct kymo_loop *loop);

#endif
