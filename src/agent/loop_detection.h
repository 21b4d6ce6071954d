/*
 * The heuristics that tell which of a thread's waits belong to its event loop. They change no
 * state.
 */
#ifndef KYMO_AGENT_LOOP_DETECTION_H
#define KYMO_AGENT_LOOP_DETECTION_H

#include "agent/loops.h"

static inline bool kymo_share_epoll(const struct kymo_wait *a, const struct kymo_wait *b)
{
    return a->is_epoll && b->is_epoll && a->descriptor == b->descriptor;
}

/* Whether the wait is for at most one descriptor, as a worker's usually is. */
static inline bool kymo_is_single_wait(const struct kymo_wait *wait)
{
    return !wait->is_epoll && wait->descriptor != KYMO_SEVERAL_DESCRIPTORS;
}

/* Returns the loop that this wait belongs to, or NULL if it is new. */
struct kymo_loop *kymo_find_loop(const struct kymo_wait *wait);

/* Whether the wait is a client's on its connection or a worker's sleep, and so not a loop's. */
bool kymo_is_non_loop_wait(const struct kymo_wait *wait);

/*
 * Whether a new wait is enough to make the billed loop tentative. This is decided at once, since
 * the wait may never end.
 */
bool kymo_displaces(const struct kymo_wait *wait, const struct kymo_loop *billed);

/* Whether a loop that the thread has come back to should become the billed one. */
bool kymo_takes_over(const struct kymo_loop *loop);

/* Whether this was only the non-blocking poll that some loops make before their real wait. */
bool kymo_is_readiness_check(const struct kymo_loop *loop);

/* Whether a run that is still open may be called a stall. */
bool kymo_is_trusted(const struct kymo_loop *loop);

/* Returns the mark for the loop's executor during a tentative iteration. */
uint64_t kymo_mark_of(const struct kymo_loop *loop);

#endif
