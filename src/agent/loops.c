#include "agent/loops.h"

#include "agent/executor_pool.h"
#include "agent/forks.h"
#include "agent/loop_detection.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

/* Before glibc 2.34 these are libpthread's, and the agent does not start without that. */
#pragma weak pthread_key_create
#pragma weak pthread_setspecific

PER_THREAD struct kymo_thread_loops kymo_loops;

static bool is_following;
static pthread_key_t thread_end;

static void stop_billing(uint64_t mark)
{
    if (kymo_loops.billed != NULL)
        kymo_make_tentative(kymo_loops.billed->executor, mark);
    kymo_loops.billed = NULL;
}

/* Forgets a loop. Its executor stays in the thread's pool, for the next loop. */
static void drop_loop(struct kymo_loop *loop)
{
    struct kymo_loop *last = &kymo_loops.list[--kymo_loops.count];

    if (kymo_loops.billed == loop)
        stop_billing(0);
    else if (kymo_loops.billed != NULL && kymo_loops.billed > loop)
        kymo_loops.billed--;
    kymo_set_idle(loop->executor, 0);
    kymo_return_executor(kymo_loops.pool, loop->executor);
    memmove(loop, loop + 1, (size_t)(last - loop) * sizeof *loop);
    last->executor = NULL;
}

static void drop_loops_from(const struct kymo_loop *first)
{
    while (first < &kymo_loops.list[kymo_loops.count])
        drop_loop(&kymo_loops.list[kymo_loops.count - 1]);
}

static void give_executor(struct kymo_loop *loop, bool is_needed)
{
    if (loop->executor != NULL)
        return;
    /* Only the first try waits for the lock, so one that is never given back costs little. */
    loop->awaits_executor = !kymo_try_lock_names(!loop->awaits_executor);
    loop->needs_executor = is_needed;
    if (loop->awaits_executor)
        return;
    if (kymo_loops.pool == NULL) {
        kymo_loops.pool = kymo_acquire_executor_pool(kymo_is_main_thread(), is_needed);
        kymo_loops.node = kymo_executor_pool_node(kymo_loops.pool);
    }
    loop->executor = kymo_borrow_executor(kymo_loops.pool);
    kymo_unlock_names();
    loop->runs_before = kymo_iterations_billed(loop->executor);
    pthread_setspecific(thread_end, &kymo_loops);
}

static void make_room(void)
{
    struct kymo_loop *least = NULL;

    for (struct kymo_loop *loop = kymo_loops.list; loop < kymo_loops.list + KYMO_LOOPS_MAX;
         loop++) {
        if (loop != kymo_loops.billed && (least == NULL || loop->iterations < least->iterations))
            least = loop;
    }
    drop_loop(least);
}

static struct kymo_loop *add_loop(const struct kymo_wait *wait)
{
    if (kymo_loops.count == KYMO_LOOPS_MAX)
        make_room();
    if (kymo_loops.billed != NULL && kymo_displaces(wait, kymo_loops.billed))
        stop_billing(0);

    struct kymo_loop *loop = &kymo_loops.list[kymo_loops.count++];

    *loop = (struct kymo_loop){
        .wait = *wait, .has_blocked = wait->may_block, .first_wait_at = kymo_loop_time()};
    /* The watcher can only look at the first run of a loop that has an executor. */
    give_executor(loop, wait->is_epoll);
    if (!wait->is_epoll || kymo_loops.billed != NULL)
        return loop;
    kymo_set_idle(loop->executor, KYMO_LIKELY_LOOP);
    /* The main thread's epoll is billed at once, so that a hang on the first request is seen. */
    if (kymo_is_main_thread())
        kymo_loops.billed = loop;
    return loop;
}

static void continue_loop(struct kymo_loop *loop, const struct kymo_wait *wait)
{
    /* The time from a first wait to one at another place in that function may be start-up. */
    bool is_whole_iteration = loop->iterations != 0 || wait->site == loop->wait.site ||
                              wait->is_epoll != loop->wait.is_epoll;

    struct kymo_wait known = *wait;

    if (wait->is_unread && kymo_is_single_wait(wait) == kymo_is_single_wait(&loop->wait)) {
        known.descriptor = loop->wait.descriptor;
        memcpy(known.pair, loop->wait.pair, sizeof known.pair);
    }
    if (wait->is_epoll == loop->wait.is_epoll) {
        if (loop->iterations == 0 || known.descriptor != loop->wait.descriptor)
            loop->is_not_a_loop = kymo_is_non_loop_wait(&known);
        loop->wait = known;
    }
    loop->has_blocked |= wait->may_block;
    loop->iterations += loop->iterations != UINT32_MAX;
    loop->repolled_at = 0;
    drop_loops_from(loop + 1);
    if (loop != kymo_loops.billed && kymo_takes_over(loop)) {
        stop_billing(0);
        give_executor(loop, true);
        kymo_loops.billed = loop;
    }
    if (loop == kymo_loops.billed && !is_whole_iteration) {
        kymo_make_tentative(loop->executor, 0);
        kymo_set_idle(loop->executor, 0);
    } else if (loop == kymo_loops.billed) {
        kymo_bill_iteration(loop->executor, kymo_loops.node, 0);
    }
}

static struct kymo_loop *place_wait(const struct kymo_wait *wait)
{
    struct kymo_loop *loop = kymo_find_loop(wait);

    kymo_register_agent_thread();
    if (loop != NULL && kymo_is_readiness_check(loop)) {
        drop_loop(loop);
        loop = NULL;
    }
    if (loop != NULL)
        continue_loop(loop, wait);
    else
        loop = add_loop(wait);
    for (struct kymo_loop *outer = kymo_loops.list; outer < loop; outer++) {
        if (outer->repolled_at == 0 && !loop->has_blocked && kymo_share_epoll(&outer->wait, wait))
            outer->repolled_at = kymo_loop_time();
    }
    return loop;
}

/* False if the loops must be left alone. Otherwise call end_change. */
static bool begin_change(int *saved_errno)
{
    if (!kymo_load_acquire(&is_following) || kymo_loops.is_changing || !kymo_can_record())
        return false;
    *saved_errno = errno;
    kymo_loops.is_changing = true;
    kymo_loops.steady = NULL;
    kymo_order_for_handlers();
    return true;
}

static void end_change(int saved_errno)
{
    struct kymo_loop *billed = kymo_loops.billed;

    if (billed != NULL && billed == &kymo_loops.list[kymo_loops.count - 1] &&
        billed->repolled_at == 0 && billed->iterations != 0 && !billed->awaits_executor &&
        kymo_is_trusted(billed))
        kymo_loops.steady = billed;
    kymo_order_for_handlers();
    kymo_loops.is_changing = false;
    errno = saved_errno;
}

struct kymo_loop *kymo_before_wait_slow(const struct kymo_wait *wait)
{
    int saved_errno;

    if (!begin_change(&saved_errno))
        return NULL;

    struct kymo_loop *loop = place_wait(wait);

    end_change(saved_errno);
    return loop;
}

void kymo_after_wait_slow(struct kymo_loop *loop)
{
    int saved_errno;

    /* A signal handler may have dropped the loop meanwhile. */
    if (loop >= &kymo_loops.list[kymo_loops.count] || !kymo_is_recording())
        return;
    if (loop->awaits_executor && begin_change(&saved_errno)) {
        give_executor(loop, loop->needs_executor);
        end_change(saved_errno);
    }
    loop->woke_at = kymo_loop_time();
    if (kymo_is_trusted(loop))
        kymo_begin_iteration(loop->executor, kymo_loops.node);
    else
        kymo_begin_tentative_iteration(loop->executor, kymo_mark_of(loop));
}

void kymo_learn_descriptors(struct kymo_loop *loop, const struct kymo_wait *wait)
{
    /* An epoll loop that is embedded in another keeps its own descriptor. */
    if (loop == NULL || loop->wait.is_epoll)
        return;
    if (loop->iterations != 0 && loop->wait.descriptor != wait->descriptor)
        loop->is_not_a_loop = kymo_is_non_loop_wait(wait);
    loop->wait.descriptor = wait->descriptor;
    memcpy(loop->wait.pair, wait->pair, sizeof wait->pair);
}

/*
 * Decides what to bill of a run that never gets back to its wait, and so may be shutdown. All of it
 * counts if it `is_handler`. Otherwise it counts only up to the time that the loop's epoll was
 * polled from elsewhere, if it was.
 */
static void bill_last_run(struct kymo_loop *loop, bool is_handler)
{
    bool is_billed = loop == kymo_loops.billed;
    bool counts = is_billed && is_handler && loop->iterations != 0;

    if (counts || (loop->repolled_at != 0 && (is_billed || kymo_loops.billed == NULL)))
        kymo_bill_iteration(loop->executor, kymo_loops.node, counts ? 0 : loop->repolled_at);
    if (is_billed)
        stop_billing(KYMO_LIKELY_LOOP);
    loop->repolled_at = 0;
}

static bool waits_for(const struct kymo_wait *wait, int descriptor)
{
    return wait->descriptor == descriptor ||
           (wait->descriptor == KYMO_SEVERAL_DESCRIPTORS &&
            (wait->pair[0] == descriptor || wait->pair[1] == descriptor));
}

void kymo_end_descriptor(int descriptor, bool is_closed_now)
{
    int saved_errno;

    for (uint32_t i = kymo_loops.count; descriptor >= 0 && i-- > 0;) {
        struct kymo_loop *loop = &kymo_loops.list[i];

        if (!waits_for(&loop->wait, descriptor) || kymo_is_vfork_child ||
            !begin_change(&saved_errno))
            continue;
        if (loop->wait.descriptor == descriptor) {
            bill_last_run(loop, is_closed_now && loop->repolled_at == 0);
            drop_loop(loop);
        } else {
            loop->wait.descriptor = loop->wait.pair[loop->wait.pair[0] == descriptor];
        }
        end_change(saved_errno);
    }
}

void kymo_end_loops(bool is_exit_call)
{
    int saved_errno;

    if (kymo_loops.count == 0 || kymo_is_vfork_child || !begin_change(&saved_errno))
        return;

    const struct kymo_loop *last = &kymo_loops.list[kymo_loops.count - 1];
    /* If a later loop is running, the billed one may have been a part of start-up. */
    bool is_handler = is_exit_call && (last == kymo_loops.billed || last->iterations == 0);

    for (uint32_t i = 0; i < kymo_loops.count; i++)
        bill_last_run(&kymo_loops.list[i], is_handler);
    /*
     * There is no end_change, so later waits only pass through. The executors stay tentative, for
     * the report to tell of.
     */
    errno = saved_errno;
}

static void end_thread(void *unused)
{
    (void)unused;
    kymo_end_loops(false);
    kymo_loops.is_changing = true;
    kymo_loops.steady = NULL;
    if (kymo_is_recording())
        drop_loops_from(kymo_loops.list);
    kymo_release_executor_pool(kymo_loops.pool);
    kymo_loops.pool = NULL;
}

void kymo_forget_loops(void)
{
    kymo_loops = (struct kymo_thread_loops){0};
    kymo_reset_executor_pools();
}

bool kymo_follow_loops(void)
{
    /* Partner: begin_change. */
    kymo_store_release(&is_following, pthread_key_create(&thread_end, end_thread) == 0);
    return is_following;
}
