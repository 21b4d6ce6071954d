/*
 * Which loop a wait belongs to, and which of a thread's loops counts. Nothing here changes state.
 *
 * A loop on another set that begins within a run may be nested, or may be the next one after
 * start-up. After half a second it gets an executor of its own. The outer run then counts only if
 * the thread comes back, or if its stack shows the outer loop. Under a well-established epoll loop,
 * a nested one stays part of the run while it only times out, and a nested poll does for 5 s.
 */
#include "idle/loops.h"

/*
 * A thread that polls one descriptor may be a worker, which sleeps elsewhere between jobs. Its open
 * run can be a stall only after this many iterations.
 */
#define ITERATIONS_TO_TRUST 8u

/* A loop with fewer runs than this may be a part of start-up. */
#define YOUNG_RUNS 32u

/*
 * A loop that appears inside another's run may have replaced it. It is taken to have done so once
 * it has existed for SUCCESSOR_MS, or one of its iterations has lasted HELD_UP_MS.
 */
#define SUCCESSOR_MS 500u
#define HELD_UP_MS 10u

/* The stricter limits where a replacement is unlikely, as for a poll in an epoll loop's handler. */
#define UNLIKELY_SUCCESSOR_MS 5000u
#define UNLIKELY_SUCCESSOR_ITERATIONS 64u

/* A server with no clients may wait only once. An epoll wait this long is taken for a loop's. */
#define IDLE_MS 100u

/* How far the end of a list on the stack moves, as alloca rounds its size. */
#define STACK_ALIGNMENT 16u

bool kymo_is_same_place(const struct kymo_wait *own, const struct kymo_wait *wait)
{
    /* A list of varying length on the stack moves the depth, but ends where it did. */
    return own->site == wait->site &&
           (own->depth == wait->depth ||
            (wait->list - wait->depth <= STACK_ALIGNMENT &&
             wait->list_end - wait->list != own->list_end - own->list &&
             wait->list_end - own->list_end + STACK_ALIGNMENT < 2 * STACK_ALIGNMENT));
}

/* A list has no identity, and changes as clients come and go. Its place or its ends stand for one.
 */
static bool is_same_list(const struct kymo_wait *own, const struct kymo_wait *wait)
{
    bool has_same_address = own->list == wait->list && wait->list != 0;
    bool has_same_first = own->ends[0] == wait->ends[0] && wait->ends[0] >= 0;

    if (own->descriptor != wait->descriptor && own->descriptor >= 0 && wait->descriptor >= 0)
        return false;
    if (own->site == wait->site)
        return kymo_is_same_place(own, wait) || has_same_address || has_same_first;
    return (own->depth == wait->depth && has_same_address) ||
           (wait->kind == KYMO_POLL && !is_single_wait(wait) && has_same_first &&
            own->ends[1] == wait->ends[1]);
}

static bool is_own_wait(const struct kymo_idle_thread *thread, const struct kymo_wait *own,
                        const struct kymo_wait *wait)
{
    if (own->kind == KYMO_PARK)
        return kymo_is_foreign(thread, wait);
    /* This includes a poll of the set's descriptor, by a loop that it is embedded in. */
    if (is_kernel_set(own))
        return own->descriptor == wait->descriptor;
    return !is_kernel_set(wait) && is_same_list(own, wait);
}

struct kymo_loop *kymo_find_loop(struct kymo_idle_thread *thread, const struct kymo_wait *wait)
{
    const struct kymo_loop *billed = thread->billed;

    for (struct kymo_loop *loop = thread->loops + thread->count; loop-- != thread->loops;) {
        /* A start-up wait that never repeated, and matches only much later, does so by chance. */
        if (is_own_wait(thread, &loop->wait, wait) &&
            (loop->iterations != 0 || billed == NULL || billed <= loop ||
             !kymo_has_lasted(billed->first_wait_at, UNLIKELY_SUCCESSOR_MS)))
            return loop;
    }
    return NULL;
}

/* Returns the loop in whose run this one seems to be, or NULL. */
static const struct kymo_loop *loop_around(const struct kymo_idle_thread *thread,
                                           const struct kymo_loop *loop)
{
    if (thread->billed != NULL)
        return thread->billed;
    for (const struct kymo_loop *outer = thread->loops; outer < loop; outer++) {
        if (is_kernel_set(&outer->wait))
            return outer;
    }
    return NULL;
}

bool kymo_is_young(const struct kymo_loop *loop)
{
    return kymo_iterations_billed(loop->executor) - loop->runs_before < YOUNG_RUNS;
}

bool kymo_is_non_loop_wait(const struct kymo_idle_thread *thread, const struct kymo_wait *wait)
{
    if (wait->descriptor == KYMO_NO_DESCRIPTOR)
        return wait->kind == KYMO_SELECT && !thread->is_main;
    if (!is_single_wait(wait))
        return false;
    /* A shell or make also rests where it waits for its children. */
    return wait->awaits_signals && kymo_handles_children()
               ? kymo_role_of(wait->descriptor) != KYMO_LISTENER
               : kymo_role_of(wait->descriptor) == KYMO_CONNECTION;
}

bool kymo_displaces(const struct kymo_wait *wait, const struct kymo_loop *billed)
{
    const struct kymo_wait *own = &billed->wait;

    /* The same code cannot be in its own handler unless it is deeper in the stack. */
    if (wait->site == own->site &&
        (is_kernel_set(wait) ? wait->depth == own->depth : wait->depth > own->depth))
        return true;
    if (!wait->may_block || !kymo_is_young(billed) || own->kind == KYMO_PARK)
        return false;
    if (is_kernel_set(own))
        return billed->iterations == 0 && !is_single_wait(wait) && wait->kind != KYMO_RING;
    return is_kernel_set(wait) ||
           (is_single_wait(own) &&
            (!is_single_wait(wait) || kymo_role_of(wait->descriptor) == KYMO_LISTENER));
}

bool kymo_takes_over(const struct kymo_idle_thread *thread, const struct kymo_loop *loop)
{
    const struct kymo_loop *outer = loop_around(thread, loop);

    if (loop->is_not_a_loop)
        return false;
    if (outer == NULL || outer > loop)
        return true;
    if (outer->iterations == 0 || kymo_has_lasted(loop->woke_at, HELD_UP_MS))
        return true;
    if (outer->has_blocked && is_kernel_set(&outer->wait) && !kymo_is_young(outer)) {
        if (!is_kernel_set(&loop->wait))
            return loop->iterations >= UNLIKELY_SUCCESSOR_ITERATIONS &&
                   kymo_has_lasted(loop->first_wait_at, UNLIKELY_SUCCESSOR_MS);
        /* A deeper loop that only ever times out is a handler that waits for its reply. */
        if (!loop->has_found_work && loop->wait.depth < outer->wait.depth)
            return false;
    }
    return !outer->has_blocked || kymo_has_lasted(loop->first_wait_at, SUCCESSOR_MS);
}

bool kymo_is_preparation(const struct kymo_idle_thread *thread, const struct kymo_loop *loop)
{
    const struct kymo_loop *inner = loop + 1;

    if (loop->iterations != 0 || inner == thread->loops + thread->count)
        return false;
    /* libuv sends its changes to an epoll through a ring. */
    if (loop->wait.kind == KYMO_RING && inner->wait.kind == KYMO_EPOLL)
        return true;
    return !loop->has_blocked && inner->has_blocked && !is_single_wait(&inner->wait) &&
           (is_kernel_set(&inner->wait) || !is_kernel_set(&loop->wait));
}

bool kymo_is_trusted(const struct kymo_idle_thread *thread, const struct kymo_loop *loop)
{
    return loop == thread->billed && (loop->iterations >= ITERATIONS_TO_TRUST ||
                                      !is_single_wait(&loop->wait) || thread->is_main);
}

uint64_t kymo_mark_of(const struct kymo_idle_thread *thread, const struct kymo_loop *loop)
{
    if (thread->billed == loop && is_ending(loop))
        return KYMO_LIKELY_LOOP;
    if (thread->billed != NULL || loop->is_not_a_loop)
        return 0;
    if (is_kernel_set(&loop->wait) && kymo_has_lasted(loop->first_wait_at, IDLE_MS))
        return KYMO_LIKELY_LOOP;
    return thread->is_main ? KYMO_POSSIBLE_LOOP : 0;
}
