#include "agent/judging.h"

#include "agent/connections.h"

/* Until then, the open run of a thread that polls one descriptor may be a worker's rest. */
#define TURNS_TO_TRUST 8u

#define YOUNG_RUNS 32u

/* A loop within another's run may be its successor once it has lasted, or has been held up. */
#define SUCCESSOR_MS 500u
#define HELD_UP_MS 10u

/* What it takes where that is unlikely, as for a poll in a handler of an epoll loop. */
#define UNLIKELY_SUCCESSOR_MS 5000u
#define UNLIKELY_SUCCESSOR_TURNS 64u

/* A server that nobody calls may wait only once, but for this long. */
#define IDLE_MS 100u

/* How far the end of a list on the stack moves, as alloca rounds its size. */
#define STACK_ALIGNMENT 16u

/* The loader finds it wherever the interpreter is, as in the executable. */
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

        /* So long after, a wait of start-up's is only met again by chance. */
        if (is_own_wait(loop, wait) && (loop->turns != 0 || billed == NULL || billed <= loop ||
                                        !kymo_has_lasted(billed->first, UNLIKELY_SUCCESSOR_MS)))
            return loop;
    }
    return NULL;
}

/* The loop whose run this one is in, as far as is known, or NULL. */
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

/* It has had so few turns that it may be start-up's. */
static bool is_young(const struct kymo_loop *loop)
{
    return kymo_turns_billed(loop->executor) - loop->runs_before < YOUNG_RUNS;
}

bool kymo_is_no_loops_wait(const struct kymo_wait *wait)
{
    if (wait->descriptor == KYMO_NO_DESCRIPTOR)
        return wait->is_select && !kymo_is_main_thread();
    return kymo_is_narrow(wait) && kymo_role_of(wait->descriptor) == KYMO_CONNECTION;
}

bool kymo_outranks(const struct kymo_wait *wait, const struct kymo_loop *billed)
{
    /* The same call from higher up the stack is not in a handler. sshd's monitor goes on so. */
    if (!wait->is_epoll && wait->site == billed->wait.site && wait->depth > billed->wait.depth)
        return true;
    if (!wait->may_block || !is_young(billed))
        return false;
    if (billed->wait.is_epoll)
        return billed->turns == 0 && !kymo_is_narrow(wait);
    return wait->is_epoll ||
           (kymo_is_narrow(&billed->wait) &&
            (!kymo_is_narrow(wait) || kymo_role_of(wait->descriptor) == KYMO_LISTENER));
}

bool kymo_takes_over(const struct kymo_loop *loop)
{
    const struct kymo_loop *outer = loop_around(loop);
    bool is_proven = loop->turns >= UNLIKELY_SUCCESSOR_TURNS;

    if (loop->is_no_loop)
        return false;
    if (outer == NULL || outer > loop)
        return true;
    /* redis does so in a long script, and Node as it shuts down. */
    if (kymo_share_epoll(&outer->wait, &loop->wait) && !loop->has_blocked)
        return is_proven && (outer->turns == 0 || !outer->has_blocked);
    if (outer->turns == 0 || kymo_has_lasted(loop->woke, HELD_UP_MS))
        return true;
    if (outer->wait.is_epoll && !loop->wait.is_epoll && !is_young(outer))
        return is_proven && kymo_has_lasted(loop->first, UNLIKELY_SUCCESSOR_MS);
    return !outer->has_blocked || kymo_has_lasted(loop->first, SUCCESSOR_MS);
}

bool kymo_only_peeks(const struct kymo_loop *loop)
{
    const struct kymo_loop *inner = loop + 1;

    return loop->turns == 0 && !loop->has_blocked && inner < kymo_loops.list + kymo_loops.count &&
           inner->has_blocked && !kymo_is_narrow(&inner->wait) &&
           (inner->wait.is_epoll || !loop->wait.is_epoll);
}

bool kymo_is_trusted(const struct kymo_loop *loop)
{
    return loop == kymo_loops.billed &&
           (loop->turns >= TURNS_TO_TRUST || !kymo_is_narrow(&loop->wait) || kymo_is_main_thread());
}

uint64_t kymo_mark_of(const struct kymo_loop *loop)
{
    if (kymo_loops.billed != NULL || loop->is_no_loop)
        return 0;
    if (loop->wait.is_epoll && kymo_has_lasted(loop->first, IDLE_MS))
        return KYMO_LIKELY_LOOP;
    return kymo_is_main_thread() ? KYMO_POSSIBLE_LOOP : 0;
}
