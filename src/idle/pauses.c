/*
 * Idleness outside a loop's own wait: parks and naps. A handler that blocks makes the same calls,
 * so each is idle only at a place that has shown itself to be the thread's resting place.
 *
 * A parked worker and a handler that is blocked on a condition make the same call, and the agent
 * cannot unwind. But threads that one loop in the code created have the same frames at the same
 * distance from the top of their stacks. So the place in which they first park identifies their
 * rest, also for a worker that never gets a turn at the epoll. tokio's threads for blocking work
 * have the same name and function as its workers, and only their creator's place sets them apart.
 */
#include "idle/loops.h"

/* Where a new thread parks within this time, it is waiting for its first job. */
#define STARTING_MS 100u

/* A nap that is at most this far below or above the wait in the stack is in no callback. */
#define NAP_DEPTH_BYTES 176u
#define NAP_HEIGHT_BYTES 2048u

/* A loop that has polled so often in vain without a nap idles by spinning. */
#define SPINS_BEFORE_NAP 512u

static struct kymo_epoll_users *users_of(const struct kymo_idle_thread *thread, int descriptor)
{
    return &thread->process->epolls[(unsigned)descriptor % KYMO_TRACKED_EPOLLS];
}

/* NULL unless the wait is for an epoll whose creation was seen. */
static struct kymo_epoll_users *find_users(const struct kymo_idle_thread *thread,
                                           const struct kymo_wait *wait)
{
    struct kymo_epoll_users *users = users_of(thread, wait->descriptor);

    return wait->kind == KYMO_EPOLL && kymo_load(&users->descriptor) == wait->descriptor &&
                   kymo_load(&users->creator) != 0
               ? users
               : NULL;
}

void kymo_note_epoll(struct kymo_idle_thread *thread, int descriptor)
{
    struct kymo_epoll_users *users = users_of(thread, descriptor);

    kymo_store(&users->descriptor, descriptor);
    kymo_store(&users->creator, thread->id);
    kymo_store(&users->waiter, 0);
    kymo_store(&users->is_shared, false);
    kymo_store(&users->has_turns, false);
    kymo_store(&users->latest, NULL);
    kymo_store(&users->has_overlap, false);
}

bool kymo_is_foreign(const struct kymo_idle_thread *thread, const struct kymo_wait *wait)
{
    const struct kymo_epoll_users *users = find_users(thread, wait);

    return users != NULL && kymo_load(&users->creator) != thread->id;
}

/* Takes the first free word if none has this value. Returns its word, or NULL without room. */
static uint64_t *find_or_claim(uint64_t *word, size_t count, size_t stride, uint64_t value)
{
    for (; count-- > 0; word = (uint64_t *)(void *)((char *)word + stride)) {
        uint64_t found = kymo_load(word);

        if ((found == 0 && __atomic_compare_exchange_n(word, &found, value, false, __ATOMIC_RELAXED,
                                                       __ATOMIC_RELAXED)) ||
            found == value)
            return word;
    }
    return NULL;
}

static struct kymo_worker_pool *pool_of(struct kymo_idle_thread *thread)
{
    /* A pool begins with its origin. */
    if (thread->pool == NULL && thread->origin != 0)
        thread->pool = (struct kymo_worker_pool *)find_or_claim(
            &thread->process->pools[0].origin, KYMO_WORKER_POOLS, sizeof *thread->pool,
            thread->origin);
    if (thread->pool == NULL)
        thread->pool = &thread->own_pool;
    return thread->pool;
}

void kymo_note_waiter(struct kymo_idle_thread *thread, const struct kymo_wait *wait)
{
    struct kymo_epoll_users *users = find_users(thread, wait);
    bool is_first_poll = !thread->has_polled;

    thread->has_polled = true;
    if (users == NULL)
        return;

    uint32_t waiter = kymo_load(&users->waiter);

    if (waiter == 0)
        kymo_store(&users->waiter, thread->id);
    else if (waiter != thread->id && !kymo_load(&users->is_shared))
        kymo_store(&users->is_shared, true);
    if (thread->has_rested && is_first_poll)
        kymo_store(&users->has_turns, true);
    /* One worker may keep the epoll for good, while the others run its tasks and never poll. */
    if (waiter == 0 && is_first_poll && wait->may_block && thread->name != 0 &&
        kymo_is_foreign(thread, wait)) {
        kymo_store(&pool_of(thread)->server_prelude, thread->last_park);
        kymo_store(&pool_of(thread)->server_name, thread->name);
    }
}

/* Workers may take turns under a mutex or a semaphore, whose waits the model is not told of. */
void kymo_note_turn(const struct kymo_idle_thread *thread, const struct kymo_loop *loop)
{
    struct kymo_epoll_users *users = find_users(thread, &loop->wait);
    kymo_executor *other = users != NULL ? kymo_load(&users->latest) : NULL;

    if (users == NULL || other == loop->executor || loop->executor == NULL)
        return;
    kymo_store(&users->latest, loop->executor);
    if (thread->has_rested || kymo_is_idle(other))
        kymo_store(&users->has_overlap, true);
    if (!kymo_load(&users->has_overlap) && kymo_is_in_iteration(other)) {
        kymo_doubt_turns(other);
        kymo_doubt_turns(loop->executor);
    }
}

static bool is_shared(const struct kymo_idle_thread *thread, const struct kymo_loop *loop)
{
    const struct kymo_epoll_users *users = find_users(thread, &loop->wait);

    return users != NULL && kymo_load(&users->is_shared);
}

static bool has_server(struct kymo_idle_thread *thread)
{
    return thread->name != 0 && kymo_load(&pool_of(thread)->server_name) == thread->name;
}

/* The loop that the thread serves together with others, or NULL. */
static struct kymo_loop *find_pooled_loop(struct kymo_idle_thread *thread, bool is_resting_place)
{
    for (struct kymo_loop *loop = thread->loops; loop < thread->loops + thread->count; loop++) {
        if (loop->wait.kind == KYMO_PARK || is_shared(thread, loop) ||
            (is_resting_place && has_server(thread) && kymo_is_foreign(thread, &loop->wait)))
            return loop;
    }
    return NULL;
}

/* Whether the thread is one of several that wait for their turn somewhere. */
static bool takes_turns(const struct kymo_idle_thread *thread, const struct kymo_loop *loop)
{
    return loop != NULL &&
           (loop->wait.kind == KYMO_PARK ||
            (is_shared(thread, loop) && kymo_load(&find_users(thread, &loop->wait)->has_turns)));
}

/* Whether the thread is a worker whose job has polled a few times, for a set of its own. */
static bool is_after_job(const struct kymo_idle_thread *thread)
{
    const struct kymo_loop *loop = thread->loops;

    return !thread->is_main && thread->count != 0 && loop->wait.kind != KYMO_PARK &&
           !kymo_is_foreign(thread, &loop->wait) && !is_shared(thread, loop) && kymo_is_young(loop);
}

/* Learns where the pool rests: where its threads park at first, after a job, or repeatedly. */
static bool is_resting_place(struct kymo_idle_thread *thread, const struct kymo_wait *wait)
{
    struct kymo_worker_pool *pool = pool_of(thread);
    uint64_t place = place_of(thread, wait);
    bool is_settling =
        takes_turns(thread, find_pooled_loop(thread, false)) && !kymo_load(&pool->is_settled);
    bool is_starting = !thread->has_polled && (thread->last_park == 0 ||
                                               !kymo_has_lasted(thread->started_at, STARTING_MS));
    bool is_known = false;

    for (unsigned i = 0; i < KYMO_PARK_PLACES; i++)
        is_known |= kymo_load(&pool->places[i]) == place;
    if (!is_known &&
        (is_starting || is_after_job(thread) ? wait->may_block
                                             : is_settling && place == thread->last_park))
        is_known = find_or_claim(pool->places, KYMO_PARK_PLACES, sizeof place, place) != NULL;
    if (is_known && is_settling && !is_starting) {
        kymo_store(&pool->depth, thread->stack_top - wait->depth);
        kymo_store(&pool->is_settled, true);
    }
    thread->has_rested |= is_known;
    thread->last_park = place;
    return is_known;
}

/* A worker that waits with a timeout, outside the frames in which its pool waits, has left that. */
static bool has_left_pool(struct kymo_idle_thread *thread, const struct kymo_loop *loop,
                          const struct kymo_wait *wait)
{
    uintptr_t depth = kymo_load(&pool_of(thread)->depth);

    return !wait->may_block && wait->depth > loop->wait.depth &&
           (depth == 0 || thread->stack_top - wait->depth < depth);
}

static bool begin_park(struct kymo_idle_thread *thread, const struct kymo_wait *wait)
{
    struct kymo_worker_pool *pool = pool_of(thread);
    bool is_resting = is_resting_place(thread, wait);
    struct kymo_loop *loop = find_pooled_loop(thread, is_resting);

    /* The loops of a thread that is back at rest were those of a job. */
    if (is_resting ? loop == NULL : loop != NULL && has_left_pool(thread, loop, wait)) {
        kymo_drop_loops_from(thread, thread->loops);
        return is_resting;
    }
    /* Until the pool has settled, any park may be its rest, so each is in doubt. */
    if (is_resting || (takes_turns(thread, loop) && !kymo_load(&pool->is_settled))) {
        if (is_resting && is_shared(thread, loop) &&
            kymo_load(&pool->turn_place) != thread->last_park)
            kymo_store(&pool->turn_place, thread->last_park);
        kymo_drop_loops_from(thread, loop + 1);
        if (thread->billed == NULL)
            thread->billed = loop;
        kymo_return_to_loop(thread, loop, true);
        if (!is_resting)
            kymo_begin_tentative_iteration(loop->executor, 0);
        return true;
    }
    /* A program may wait for its helpers as it ends, and only then clean its loop up. */
    if (thread->billed == NULL || thread->billed->other_place != 0 || !wait->may_block)
        return false;
    thread->billed->joining_since = kymo_loop_time();
    thread->steady = NULL;
    return true;
}

static bool is_outside_callbacks(const struct kymo_wait *own, const struct kymo_wait *nap)
{
    /* A helper that has the list in its frame waits that much deeper than the loop naps. */
    uintptr_t depth = own->list - own->depth <= NAP_DEPTH_BYTES ? own->list_end : own->depth;

    /* libuv's wait is so deep that its callbacks are above it. */
    return nap->depth + NAP_DEPTH_BYTES >= depth &&
           (!is_kernel_set(own) || nap->depth <= depth + NAP_HEIGHT_BYTES);
}

struct kymo_loop *kymo_begin_nap(struct kymo_idle_thread *thread, const struct kymo_wait *wait)
{
    if (!kymo_may_nap(thread))
        return NULL;

    struct kymo_loop *loop = &thread->loops[thread->count - 1];

    if (loop->nap_place == 0 && is_outside_callbacks(&loop->wait, wait) && loop->empty_waits != 0) {
        bool has_spun = loop->empty_waits > SPINS_BEFORE_NAP;
        bool repeats = loop->last_sleep == kymo_mix(place_of(thread, wait), loop->empty_waits - 1);

        /* A loop that spins is idle in a sleep only if it sleeps there after one poll and the next.
         */
        loop->last_sleep = kymo_mix(place_of(thread, wait), loop->empty_waits);
        if (has_spun && !repeats)
            return NULL;
        loop->nap_place = place_of(thread, wait);
        loop->has_first_nap = true;
        loop->empty_waits = 0;
        kymo_make_tentative(loop->executor, 0);
        thread->steady = NULL;
        return NULL;
    }
    if (loop->nap_place != place_of(thread, wait))
        return NULL;
    kymo_return_to_loop(thread, loop, true);
    return loop;
}

bool kymo_idle_before_pause(struct kymo_idle_thread *thread, const struct kymo_wait *wait)
{
    return wait->kind == KYMO_NAP ? kymo_begin_nap(thread, wait) != NULL : begin_park(thread, wait);
}

void kymo_idle_after_pause(struct kymo_idle_thread *thread, const struct kymo_wait *wait)
{
    uint64_t place = place_of(thread, wait);

    if (thread->billed != NULL && thread->billed->joining_since != 0) {
        thread->billed->joined_time += kymo_loop_time() - thread->billed->joining_since;
        thread->billed->joining_since = 0;
        return;
    }
    /* A worker that has never polled runs its pool's tasks all the same. */
    if (thread->count == 0 && wait->kind == KYMO_PARK &&
        (place == kymo_load(&pool_of(thread)->turn_place) ||
         (has_server(thread) && place != kymo_load(&pool_of(thread)->server_prelude))))
        kymo_add_loop(thread, wait)->has_blocked = true;
    if (thread->count != 0)
        kymo_wake_loop(thread, &thread->loops[thread->count - 1]);
}
