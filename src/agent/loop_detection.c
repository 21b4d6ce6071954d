#include "agent/loop_detection.h"

#include "agent/connections.h"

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

/* This is not NULL in a Python process, whether the interpreter is a library or the executable. */
extern void Py_Initialize(void) __attribute__((weak, visibility("default")));

/* A list of varying length on the stack moves the depth, but ends where it did. */
static bool has_only_grown(const struct kymo_wait *own, const struct kymo_wait *wait)
{
    return wait->list - wait->depth <= STACK_ALIGNMENT &&
           wait->list_end - wait->list != own->list_end - own->list &&
           wait->list_end - own->list_end + STACK_ALIGNMENT < 2 * STACK_ALIGNMENT;
}

static bool is_own_wait(const struct kymo_loop *loop, const struct kymo_wait *wait)
{
    const struct kymo_wait *own = &loop->wait;

    /* A loop that is embedded in another is waited for by its epoll descriptor. */
    if (own->is_epoll != wait->is_epoll)
        return own->is_epoll && own->descriptor == wait->descriptor;
    if (own->descriptor != wait->descriptor && own->descriptor >= 0 && wait->descriptor >= 0)
        return false;
    /* asyncio never enters a loop twice, but is started from any depth. */
    if (own->site == wait->site)
        return own->depth == wait->depth || (wait->is_epoll && Py_Initialize != NULL) ||
               has_only_grown(own, wait);
    /* One function may wait in two places. */
    return own->depth == wait->depth &&
           (wait->is_epoll || (own->list == wait->list && wait->list != 0));
}

struct kymo_loop *kymo_find_loop(const struct kymo_wait *wait)
{
    const struct kymo_loop *billed = kymo_loops.billed;

    for (uint32_t i = kymo_loops.count; i-- > 0;) {
        struct kymo_loop *loop = &kymo_loops.list[i];

        /*
         * A start-up wait that never repeated, and matches only this much later, matches by chance.
         */
        if (is_own_wait(loop, wait) &&
            (loop->iterations != 0 || billed == NULL || billed <= loop ||
             !kymo_has_lasted(billed->first_wait_at, UNLIKELY_SUCCESSOR_MS)))
            return loop;
    }
    return NULL;
}

/* Returns the loop in whose run this one seems to be, or NULL. */
static const struct kymo_loop *loop_around(const struct kymo_loop *loop)
{
    if (kymo_loops.billed != NULL)
        return kymo_loops.billed;
    for (const struct kymo_loop *outer = kymo_loops.list; outer < loop; outer++) {
        if (outer->wait.is_epoll)
            return outer;
    }
    return NULL;
}

/* Whether the loop has had so few iterations that it may be a part of start-up. */
static bool is_young(const struct kymo_loop *loop)
{
    return kymo_iterations_billed(loop->executor) - loop->runs_before < YOUNG_RUNS;
}

bool kymo_is_non_loop_wait(const struct kymo_wait *wait)
{
    if (wait->descriptor == KYMO_NO_DESCRIPTOR)
        return wait->is_select && !kymo_is_main_thread();
    return kymo_is_single_wait(wait) && kymo_role_of(wait->descriptor) == KYMO_CONNECTION;
}

bool kymo_displaces(const struct kymo_wait *wait, const struct kymo_loop *billed)
{
    /* The same call from higher up the stack cannot be in a handler. sshd's monitor does this. */
    if (!wait->is_epoll && wait->site == billed->wait.site && wait->depth > billed->wait.depth)
        return true;
    if (!wait->may_block || !is_young(billed))
        return false;
    if (billed->wait.is_epoll)
        return billed->iterations == 0 && !kymo_is_single_wait(wait);
    return wait->is_epoll ||
           (kymo_is_single_wait(&billed->wait) &&
            (!kymo_is_single_wait(wait) || kymo_role_of(wait->descriptor) == KYMO_LISTENER));
}

bool kymo_takes_over(const struct kymo_loop *loop)
{
    const struct kymo_loop *outer = loop_around(loop);
    bool is_proven = loop->iterations >= UNLIKELY_SUCCESSOR_ITERATIONS;

    if (loop->is_not_a_loop)
        return false;
    if (outer == NULL || outer > loop)
        return true;
    /* redis polls its own epoll from inside a long script, and Node does as it shuts down. */
    if (kymo_share_epoll(&outer->wait, &loop->wait) && !loop->has_blocked)
        return is_proven && (outer->iterations == 0 || !outer->has_blocked);
    if (outer->iterations == 0 || kymo_has_lasted(loop->woke_at, HELD_UP_MS))
        return true;
    if (outer->wait.is_epoll && !loop->wait.is_epoll && !is_young(outer))
        return is_proven && kymo_has_lasted(loop->first_wait_at, UNLIKELY_SUCCESSOR_MS);
    return !outer->has_blocked || kymo_has_lasted(loop->first_wait_at, SUCCESSOR_MS);
}

bool kymo_is_readiness_check(const struct kymo_loop *loop)
{
    const struct kymo_loop *inner = loop + 1;

    return loop->iterations == 0 && !loop->has_blocked &&
           inner < kymo_loops.list + kymo_loops.count && inner->has_blocked &&
           !kymo_is_single_wait(&inner->wait) && (inner->wait.is_epoll || !loop->wait.is_epoll);
}

bool kymo_is_trusted(const struct kymo_loop *loop)
{
    return loop == kymo_loops.billed &&
           (loop->iterations >= ITERATIONS_TO_TRUST || !kymo_is_single_wait(&loop->wait) ||
            kymo_is_main_thread());
}

uint64_t kymo_mark_of(const struct kymo_loop *loop)
{
    if (kymo_loops.billed != NULL || loop->is_not_a_loop)
        return 0;
    if (loop->wait.is_epoll && kymo_has_lasted(loop->first_wait_at, IDLE_MS))
        return KYMO_LIKELY_LOOP;
    return kymo_is_main_thread() ? KYMO_POSSIBLE_LOOP : 0;
}
