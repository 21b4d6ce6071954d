/* Feeds each thread's waits to the model of idleness. None of this changes errno. */
#ifndef KYMO_AGENT_LOOPS_H
#define KYMO_AGENT_LOOPS_H

#include "agent/next.h"
#include "idle/model.h"
#include "port/agent/agent.h"

extern __attribute__((visibility("hidden"))) PER_THREAD struct kymo_idle_thread kymo_own_thread;
extern __attribute__((visibility("hidden"))) struct kymo_idle_process kymo_own_process;

/* Starts tracking loops. Until it has succeeded, waits only pass through. */
bool kymo_follow_loops(void);

struct kymo_loop *kymo_before_wait_slow(const struct kymo_wait *wait);
void kymo_after_wait_slow(struct kymo_loop *loop, long found);

/* Hand the result to kymo_after_wait. */
KYMO_HOT struct kymo_loop *kymo_before_wait(struct kymo_wait wait)
{
    struct kymo_loop *loop = kymo_idle_before_steady_wait(&kymo_own_thread, wait);

    /* The copy keeps the fast path from storing the wait. */
    return kymo_likely(loop != NULL)
               ? loop
               : kymo_before_wait_slow(&(struct kymo_wait){wait.site,
                                                           wait.depth,
                                                           wait.list,
                                                           wait.list_end,
                                                           wait.descriptor,
                                                           {wait.ends[0], wait.ends[1]},
                                                           wait.kind,
                                                           wait.may_block,
                                                           wait.is_unread,
                                                           wait.awaits_signals});
}

KYMO_HOT void kymo_after_wait(struct kymo_loop *loop, long found)
{
    if (kymo_likely(loop != NULL) &&
        !kymo_idle_after_steady_wait(&kymo_own_thread, &kymo_own_process, loop, found))
        kymo_after_wait_slow(loop, found);
}

/* The second must follow if the first is true. */
bool kymo_before_pause(const struct kymo_wait *wait);
void kymo_after_pause(const struct kymo_wait *wait);

/* For a call of the model that matters only to a thread with a billed loop. */
void kymo_tell_of(void (*event)(struct kymo_idle_thread *thread));

void kymo_after_epoll_create(int descriptor);
void kymo_before_close(int descriptor);

/* After this, the thread's waits only pass through. */
void kymo_end_loops(enum kymo_thread_end how);

/* A forked child calls this, to begin with no loops. */
void kymo_forget_loops(void);

#endif
