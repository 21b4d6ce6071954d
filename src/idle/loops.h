/* What the files of the model share. */
#ifndef KYMO_IDLE_LOOPS_H
#define KYMO_IDLE_LOOPS_H

#include "format/shared_memory.h"
#include "idle/model.h"

static inline bool is_kernel_set(const struct kymo_wait *wait)
{
    return wait->kind <= KYMO_RING;
}

/* Whether the wait is for at most one descriptor, as a job's usually is. */
static inline bool is_single_wait(const struct kymo_wait *wait)
{
    return (wait->kind == KYMO_POLL || wait->kind == KYMO_SELECT) &&
           wait->descriptor != KYMO_SEVERAL_DESCRIPTORS;
}

/* A loop that has had more runs than this since a signal to end is not shutting down. */
#define SHUTDOWN_TURNS 64u

static inline bool is_ending(const struct kymo_loop *loop)
{
    return loop->ending_turns != 0 && loop->ending_turns <= SHUTDOWN_TURNS;
}

static inline uint64_t place_of(const struct kymo_idle_thread *thread, const struct kymo_wait *wait)
{
    return kymo_mix(wait->site, thread->stack_top - wait->depth);
}

/* loops.c keeps a thread's list of loops. */

struct kymo_loop *kymo_add_loop(struct kymo_idle_thread *thread, const struct kymo_wait *wait);

/* Forgets these loops. Their open runs do not count. */
void kymo_drop_loops_from(struct kymo_idle_thread *thread, const struct kymo_loop *first);

/* The thread is back at this loop, and so has left those inside it. */
void kymo_return_to_loop(struct kymo_idle_thread *thread, struct kymo_loop *loop, bool run_counts);

/* Begins the loop's next run. */
void kymo_wake_loop(struct kymo_idle_thread *thread, struct kymo_loop *loop);

/* nesting.c tells which loop a wait belongs to, and which of a thread's loops counts. */

/* NULL if the wait is for a new set. */
struct kymo_loop *kymo_find_loop(struct kymo_idle_thread *thread, const struct kymo_wait *wait);

/* Whether the wait is at the place of the loop's latest one. */
bool kymo_is_same_place(const struct kymo_wait *own, const struct kymo_wait *wait);

/* Whether the loop has had so few runs that it may be a part of start-up or of a job. */
bool kymo_is_young(const struct kymo_loop *loop);

/* Whether the wait is a client's on its connection, a shell's or a worker's sleep, and so not a
 * loop's. */
bool kymo_is_non_loop_wait(const struct kymo_idle_thread *thread, const struct kymo_wait *wait);

/* Whether a new wait puts the billed loop in doubt. It is decided at once, as it may never end. */
bool kymo_displaces(const struct kymo_wait *wait, const struct kymo_loop *billed);

/* Whether a loop that the thread has come back to should become the billed one. */
bool kymo_takes_over(const struct kymo_idle_thread *thread, const struct kymo_loop *loop);

/* Whether this was only a wait that some loops make to prepare for their real one. */
bool kymo_is_preparation(const struct kymo_idle_thread *thread, const struct kymo_loop *loop);

/* Whether a run that is still open may be called a stall. */
bool kymo_is_trusted(const struct kymo_idle_thread *thread, const struct kymo_loop *loop);

/* The mark for the loop's executor during a tentative iteration. */
uint64_t kymo_mark_of(const struct kymo_idle_thread *thread, const struct kymo_loop *loop);

/* pauses.c has workers and naps. */

void kymo_note_epoll(struct kymo_idle_thread *thread, int descriptor);

/* Notes that the thread waits for this set. */
void kymo_note_waiter(struct kymo_idle_thread *thread, const struct kymo_wait *wait);

/* Notes that the thread is about to wait in this loop, after any other that uses its epoll. */
void kymo_note_turn(const struct kymo_idle_thread *thread, const struct kymo_loop *loop);

/* Whether the wait is for an epoll that another thread has made. */
bool kymo_is_foreign(const struct kymo_idle_thread *thread, const struct kymo_wait *wait);

/* Makes the innermost loop idle if this is its nap, and then returns it. */
struct kymo_loop *kymo_begin_nap(struct kymo_idle_thread *thread, const struct kymo_wait *wait);

#endif
