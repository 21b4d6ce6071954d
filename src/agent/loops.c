#include "agent/loops.h"

#include "agent/seats.h"
#include "port/linux/process.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* Until then, the open run of a thread that polls one descriptor may be a worker's rest. */
#define TURNS_TO_TRUST 8u

/* A loop within another's run may be its successor once it has lasted, or has been held up. */
#define SUCCESSOR_MS 500u
#define HELD_UP_MS 10u

#define IDLE_MS 100u

/* What it takes where that is unlikely, as for a poll in a handler of an epoll loop. */
#define UNLIKELY_SUCCESSOR_MS 5000u
#define UNLIKELY_SUCCESSOR_TURNS 64u

/* How far the end of a list on the stack moves, as alloca rounds its size. */
#define STACK_ALIGNMENT 16u

KYMO_THREAD_LOCAL struct kymo_thread_loops kymo_loops;

static bool is_following;
static bool is_python;
static pthread_key_t thread_end;

static bool has_lasted(uint64_t since, uint32_t ms)
{
    return kymo_ticks_between(since, kymo_port_counter()) >
           (uint64_t)kymo_registry()->frequency * ms / 1000;
}

static bool shares_epoll(const struct kymo_wait *a, const struct kymo_wait *b)
{
    return a->is_epoll && b->is_epoll && a->descriptor == b->descriptor;
}

static bool is_own_wait(const struct kymo_loop *loop, const struct kymo_wait *wait)
{
    const struct kymo_wait *own = &loop->wait;

    if (own->is_epoll != wait->is_epoll || (wait->is_epoll && !shares_epoll(own, wait)))
        return false;
    /* asyncio never enters a loop twice, but is started from any depth. */
    if (own->site == wait->site)
        return own->depth == wait->depth || (wait->is_epoll && is_python) ||
               (wait->list - wait->depth <= STACK_ALIGNMENT &&
                wait->list_end - own->list_end + STACK_ALIGNMENT < 2 * STACK_ALIGNMENT);
    /* One function may wait in two places. The first of them may also be start-up. */
    return loop->turns != 0 && own->depth == wait->depth && own->list == wait->list &&
           (wait->is_epoll || wait->list != 0);
}

static struct kymo_loop *find_loop(const struct kymo_wait *wait)
{
    const struct kymo_loop *billed = kymo_loops.billed;

    for (uint32_t i = kymo_loops.count; i-- > 0;) {
        struct kymo_loop *loop = &kymo_loops.list[i];

        /* So long after, a wait of start-up's is only met again by chance. */
        if (is_own_wait(loop, wait) && (loop->turns != 0 || billed == NULL || billed < loop ||
                                        !has_lasted(billed->first, UNLIKELY_SUCCESSOR_MS)))
            return loop;
    }
    return NULL;
}

static void stop_billing(void)
{
    if (kymo_loops.billed != NULL)
        kymo_doubt_turn(kymo_loops.billed->executor);
    kymo_loops.billed = NULL;
}

/* Its executor stays with the thread, for the next loop. */
static void drop_loop(struct kymo_loop *loop)
{
    struct kymo_loop *last = &kymo_loops.list[--kymo_loops.count];

    if (kymo_loops.billed == loop)
        stop_billing();
    else if (kymo_loops.billed != NULL && kymo_loops.billed > loop)
        kymo_loops.billed--;
    kymo_rest(loop->executor, 0);
    kymo_return_executor(kymo_loops.seat, loop->executor);
    memmove(loop, loop + 1, (size_t)(last - loop) * sizeof *loop);
    last->executor = NULL;
}

static void drop_loops_from(const struct kymo_loop *first)
{
    while (first < &kymo_loops.list[kymo_loops.count])
        drop_loop(&kymo_loops.list[kymo_loops.count - 1]);
}

static bool is_main_thread(void)
{
    return kymo_port_context()->thread == (uint32_t)kymo_process_id();
}

/* As a worker does that waits for one thing. */
static bool is_narrow(const struct kymo_wait *wait)
{
    return !wait->is_epoll && wait->descriptor != KYMO_SEVERAL_DESCRIPTORS;
}

static void give_executor(struct kymo_loop *loop, bool is_needed)
{
    if (loop->executor != NULL)
        return;
    if (kymo_loops.seat == NULL) {
        kymo_loops.seat = kymo_take_seat(is_main_thread(), is_needed);
        kymo_loops.node = kymo_node_of_seat(kymo_loops.seat);
        pthread_setspecific(thread_end, &kymo_loops);
    }
    loop->executor = kymo_borrow_executor(kymo_loops.seat);
}

/* The loop whose run this one is in, as far as is known, or NULL. */
static struct kymo_loop *loop_around(struct kymo_loop *loop)
{
    if (kymo_loops.billed != NULL)
        return kymo_loops.billed;
    for (struct kymo_loop *outer = kymo_loops.list; outer < loop; outer++) {
        if (outer->wait.is_epoll)
            return outer;
    }
    return NULL;
}

static struct kymo_loop *add_loop(const struct kymo_wait *wait)
{
    if (kymo_loops.count == KYMO_LOOPS_MAX) {
        struct kymo_loop *least = NULL;

        for (struct kymo_loop *loop = kymo_loops.list; loop < kymo_loops.list + KYMO_LOOPS_MAX;
             loop++) {
            if (loop != kymo_loops.billed && (least == NULL || loop->turns < least->turns))
                least = loop;
        }
        drop_loop(least);
    }

    struct kymo_loop *loop = &kymo_loops.list[kymo_loops.count++];
    const struct kymo_loop *outer = loop_around(loop);

    *loop = (struct kymo_loop){
        .wait = *wait, .has_blocked = wait->may_block, .first = kymo_port_counter()};
    /* The watcher can only look at the first run of a loop that has an executor. */
    if (outer == NULL || outer->turns == 0 || !outer->wait.is_epoll || wait->is_epoll)
        give_executor(loop, wait->is_epoll);
    if (wait->is_epoll && kymo_loops.billed == NULL)
        kymo_rest(loop->executor, KYMO_LIKELY_LOOP);
    return loop;
}

/* A socket pair has no name, and is how a loop is woken. */
static bool is_connection(int descriptor)
{
    struct sockaddr_storage peer;
    socklen_t size = sizeof peer;

    return descriptor >= 0 && getpeername(descriptor, (struct sockaddr *)&peer, &size) == 0 &&
           size > sizeof peer.ss_family;
}

static bool takes_over(struct kymo_loop *loop)
{
    const struct kymo_loop *outer = loop_around(loop);
    bool is_proven = loop->turns >= UNLIKELY_SUCCESSOR_TURNS;

    if (loop->is_client && (!is_main_thread() || (outer != NULL && outer->wait.is_epoll)))
        return false;
    if (outer == NULL || outer > loop)
        return true;
    /* redis does so in a long script, and Node as it shuts down. */
    if (shares_epoll(&outer->wait, &loop->wait) && !loop->has_blocked)
        return is_proven && (outer->turns == 0 || !outer->has_blocked);
    if (outer->turns == 0)
        return true;
    if (outer->wait.is_epoll && !loop->wait.is_epoll)
        return is_proven && has_lasted(loop->first, UNLIKELY_SUCCESSOR_MS);
    return !outer->has_blocked || has_lasted(loop->first, SUCCESSOR_MS) ||
           has_lasted(loop->woke, HELD_UP_MS);
}

/* A look at what is ready, as a loop takes before its real wait, may be the first call seen. */
static bool only_peeks(const struct kymo_loop *loop)
{
    const struct kymo_loop *inner = loop + 1;

    return loop->turns == 0 && !loop->has_blocked && inner < kymo_loops.list + kymo_loops.count &&
           inner->has_blocked && !is_narrow(&inner->wait) &&
           (inner->wait.is_epoll || !loop->wait.is_epoll);
}

static void come_back(struct kymo_loop *loop, const struct kymo_wait *wait)
{
    if (is_narrow(wait) && (loop->turns == 0 || wait->descriptor != loop->wait.descriptor))
        loop->is_client = is_connection(wait->descriptor);
    loop->is_client &= is_narrow(wait);
    loop->wait = *wait;
    loop->has_blocked |= wait->may_block;
    loop->turns += loop->turns != UINT32_MAX;
    loop->served = 0;
    drop_loops_from(loop + 1);
    if (loop != kymo_loops.billed && takes_over(loop)) {
        stop_billing();
        give_executor(loop, true);
        kymo_loops.billed = loop;
    }
    if (loop == kymo_loops.billed)
        kymo_bill_turn(loop->executor, kymo_loops.node, 0);
}

static struct kymo_loop *place_wait(const struct kymo_wait *wait)
{
    struct kymo_loop *loop = find_loop(wait);

    kymo_join(kymo_running());
    if (loop != NULL && only_peeks(loop)) {
        drop_loop(loop);
        loop = NULL;
    }
    if (loop != NULL)
        come_back(loop, wait);
    else
        loop = add_loop(wait);
    for (struct kymo_loop *outer = kymo_loops.list; outer < loop; outer++) {
        if (outer->served == 0 && !loop->has_blocked && shares_epoll(&outer->wait, wait))
            outer->served = kymo_port_counter();
    }
    return loop;
}

static bool is_trusted(const struct kymo_loop *loop)
{
    return loop == kymo_loops.billed &&
           (loop->turns >= TURNS_TO_TRUST || !is_narrow(&loop->wait) || is_main_thread());
}

/* False if the loops must be left alone. Otherwise call end_change. */
static bool begin_change(int *saved_errno)
{
    if (!kymo_load_acquire(&is_following) || kymo_loops.is_changing || kymo_running() == NULL)
        return false;
    *saved_errno = errno;
    kymo_loops.is_changing = true;
    kymo_loops.settled = NULL;
    kymo_order_for_handlers();
    return true;
}

static void end_change(int saved_errno)
{
    struct kymo_loop *billed = kymo_loops.billed;

    if (billed != NULL && billed == &kymo_loops.list[kymo_loops.count - 1] && billed->served == 0 &&
        is_trusted(billed))
        kymo_loops.settled = billed;
    kymo_order_for_handlers();
    kymo_loops.is_changing = false;
    errno = saved_errno;
}

struct kymo_loop *kymo_before_other_wait(const struct kymo_wait *wait)
{
    int saved_errno;

    if (!begin_change(&saved_errno))
        return NULL;

    struct kymo_loop *loop = place_wait(wait);

    end_change(saved_errno);
    return loop;
}

/* A server that nobody calls may wait only once. */
static bool is_likely(const struct kymo_loop *loop)
{
    return loop->wait.is_epoll && kymo_loops.billed == NULL && has_lasted(loop->first, IDLE_MS);
}

void kymo_after_other_wait(struct kymo_loop *loop)
{
    /* A signal handler may have dropped it meanwhile. */
    if (loop >= &kymo_loops.list[kymo_loops.count] || kymo_running() == NULL)
        return;
    loop->woke = kymo_port_counter();
    if (is_trusted(loop))
        kymo_begin_turn(loop->executor, kymo_loops.node);
    else
        kymo_begin_turn_in_doubt(loop->executor, is_likely(loop) ? KYMO_LIKELY_LOOP : 0);
}

/*
 * A run that the thread never comes back from may be shutdown. It counts if it `is_handler`, or
 * else up to when the loop's descriptors were served again from elsewhere.
 */
static void settle_last_run(struct kymo_loop *loop, bool is_handler)
{
    bool is_billed = loop == kymo_loops.billed;

    if ((is_billed && is_handler) ||
        (loop->served != 0 && (is_billed || kymo_loops.billed == NULL)))
        kymo_bill_turn(loop->executor, kymo_loops.node, is_billed && is_handler ? 0 : loop->served);
    if (is_billed)
        stop_billing();
    loop->served = 0;
}

static bool is_ended_by(const struct kymo_loop *loop, int descriptor)
{
    return loop->wait.descriptor == descriptor &&
           (loop->wait.is_epoll || loop != kymo_loops.billed || !is_main_thread());
}

void kymo_before_close(int descriptor)
{
    int saved_errno;

    for (uint32_t i = 0; descriptor >= 0 && i < kymo_loops.count; i++) {
        struct kymo_loop *loop = &kymo_loops.list[i];

        /* The child of a vfork has the thread's memory, but descriptors of its own. */
        if (!is_ended_by(loop, descriptor) || kymo_is_vfork_child() || !begin_change(&saved_errno))
            continue;
        settle_last_run(loop, loop->served == 0);
        drop_loop(loop);
        end_change(saved_errno);
        i--;
    }
}

void kymo_end_loops(bool is_exit_call)
{
    int saved_errno;

    if (kymo_loops.count == 0 || kymo_is_vfork_child() || !begin_change(&saved_errno))
        return;

    const struct kymo_loop *last = &kymo_loops.list[kymo_loops.count - 1];

    /* If a later loop is going, the billed one may have been start-up's. */
    for (uint32_t i = 0; i < kymo_loops.count; i++)
        settle_last_run(&kymo_loops.list[i],
                        is_exit_call && (last == kymo_loops.billed || last->turns == 0));
    /* The executors stay in doubt, for the report to tell of, and later waits only pass through. */
    errno = saved_errno;
}

static void end_thread(void *unused)
{
    (void)unused;
    kymo_end_loops(false);
    kymo_loops.is_changing = true;
    kymo_loops.settled = NULL;
    if (kymo_running() != NULL)
        drop_loops_from(kymo_loops.list);
    kymo_leave_seat(kymo_loops.seat);
    kymo_loops.seat = NULL;
}

void kymo_forget_loops(void)
{
    kymo_loops = (struct kymo_thread_loops){0};
    kymo_empty_seats();
}

void kymo_follow_loops(void)
{
    is_python = dlsym(RTLD_DEFAULT, "Py_Initialize") != NULL;
    dlerror();
    /* Partner: begin_change. */
    kymo_store_release(&is_following, pthread_key_create(&thread_end, end_thread) == 0);
}
