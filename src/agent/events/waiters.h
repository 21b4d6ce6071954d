/* What each thread holds and waits for, kept where other threads and the command can read it. */
#ifndef KYMO_AGENT_WAITERS_H
#define KYMO_AGENT_WAITERS_H

#include "agent/events/interpose.h"
#include "format/usage.h"

#include <time.h>

/* In an interposed function: a wait that has not begun, and so has no time. */
#define WAIT_FOR(object, its_kind)                                                                 \
    ((struct kymo_wait){.lock = (uintptr_t)(object), .kind = its_kind, .code = CALL_SITE})

/*
 * With an invalid deadline glibc may refuse even a free lock, so the agent must not take it first.
 */
static inline bool is_valid_deadline(clockid_t clock, const struct timespec *deadline)
{
    return (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC) &&
           (deadline == NULL || (deadline->tv_nsec >= 0 && deadline->tv_nsec < 1000000000));
}

/* All of these keep errno, and none takes a lock or allocates. */

void note_taken(uintptr_t lock, uintptr_t code);
void note_released(uintptr_t lock);

/* `owner` is the holder's id, if known. */
void begin_wait(struct kymo_wait *wait, uint32_t owner);

enum wait_outcome {
    WAIT_GRANTED,
    /* By a timeout, a signal or cancellation. */
    WAIT_CUT_SHORT,
    /* The call was refused, so there was no wait after all. */
    WAIT_REFUSED
};

void end_wait(const struct kymo_wait *wait, enum wait_outcome outcome);

#endif
