/*
 * A wait for a new set may be nested in a handler, or may be the loop that follows start-up. That
 * shows only later, by whether the thread comes back to the earlier set. So a thread has a few
 * candidate loops at once, each with an executor.
 */
#include "idle/loops.h"

#include <string.h>

/* A main thread's loop may still be starting up until it has had so many iterations. */
#define START_UP_ITERATIONS 8u

/* After a signal to end, runs are shutdown for at most this long. */
#define SHUTDOWN_MS 5000u

/* A run is shutdown too if it was this short at that signal. */
#define SHORT_RUN_MS 10u

/* An accept that comes sooner than this in a run is what the wait announced. */
#define ACCEPTING_MS 1u

/* A loop's first nap stays in doubt through this many empty polls. */
#define POLLS_AFTER_NAP 3u

static struct kymo_loop *end_of(struct kymo_idle_thread *thread)
{
    return thread->loops + thread->count;
}

static void stop_billing(struct kymo_idle_thread *thread, uint64_t mark)
{
    if (thread->billed != NULL)
        kymo_make_tentative(thread->billed->executor, mark);
    thread->billed = thread->steady = NULL;
}

/* With the site as its mark, the watcher counts the billed run if its stack is inside the loop. */
static void start_billing(struct kymo_idle_thread *thread, struct kymo_loop *loop,
                          const struct kymo_wait *cause)
{
    const struct kymo_loop *old = thread->billed;
    /* libuv sends an epoll its first changes through a ring, and may never use that again. */
    bool may_be_inside = old != NULL && old->wait.site != cause->site &&
                         (old->wait.kind != KYMO_RING || old->iterations != 0);

    stop_billing(thread, may_be_inside ? old->wait.site : 0);
    thread->billed = loop;
}

static void drop_loop(struct kymo_idle_thread *thread, struct kymo_loop *loop, uint64_t mark)
{
    struct kymo_loop *last = &thread->loops[--thread->count];

    thread->steady = NULL;
    if (thread->billed == loop)
        stop_billing(thread, 0);
    else if (thread->billed != NULL && thread->billed > loop)
        thread->billed--;
    kymo_set_idle(loop->executor, mark);
    kymo_take_executor_back(loop->executor);
    memmove(loop, loop + 1, (size_t)(last - loop) * sizeof *loop);
    last->executor = NULL;
}

void kymo_drop_loops_from(struct kymo_idle_thread *thread, const struct kymo_loop *first)
{
    while (first < end_of(thread))
        drop_loop(thread, end_of(thread) - 1, 0);
}

static void give_executor(struct kymo_idle_thread *thread, struct kymo_loop *loop, bool is_needed)
{
    if (loop->executor != NULL)
        return;
    loop->awaits_executor =
        !kymo_lend_executor(thread, is_needed, !loop->awaits_executor, &loop->executor);
    loop->needs_executor = is_needed;
    loop->runs_before = kymo_iterations_billed(loop->executor);
}

static void make_room(struct kymo_idle_thread *thread)
{
    struct kymo_loop *least = NULL;

    for (struct kymo_loop *loop = thread->loops; loop < end_of(thread); loop++) {
        if (loop != thread->billed && (least == NULL || loop->iterations < least->iterations))
            least = loop;
    }
    drop_loop(thread, least, 0);
}

struct kymo_loop *kymo_add_loop(struct kymo_idle_thread *thread, const struct kymo_wait *wait)
{
    bool is_likely = is_kernel_set(wait) || wait->kind == KYMO_PARK;

    if (thread->count == KYMO_LOOPS_MAX)
        make_room(thread);
    if (thread->billed != NULL && kymo_displaces(wait, thread->billed))
        start_billing(thread, NULL, wait);

    struct kymo_loop *loop = &thread->loops[thread->count++];

    thread->steady = NULL;
    *loop = (struct kymo_loop){
        .wait = *wait, .has_blocked = wait->may_block, .first_wait_at = kymo_loop_time()};
    /* The watcher can only look at the first run of a loop that has an executor. */
    give_executor(thread, loop, is_likely);
    if (!is_likely || thread->billed != NULL)
        return loop;
    kymo_set_idle(loop->executor, KYMO_LIKELY_LOOP);
    /* Where the set is not some job's own, a hang on the first request counts too. */
    if (thread->is_main || wait->kind == KYMO_PARK || kymo_is_foreign(thread, wait))
        thread->billed = loop;
    return loop;
}

void kymo_return_to_loop(struct kymo_idle_thread *thread, struct kymo_loop *loop, bool run_counts)
{
    kymo_drop_loops_from(thread, loop + 1);
    if (loop == thread->billed && run_counts && !is_ending(loop) &&
        (!loop->has_first_nap || loop->has_blocked)) {
        kymo_bill_iteration(loop->executor, thread->node);
    } else {
        kymo_make_tentative(loop->executor, 0);
        kymo_set_idle(loop->executor, loop == thread->billed ? KYMO_LIKELY_LOOP : 0);
    }
    loop->joined_time = loop->joining_since = 0;
    loop->has_first_nap = false;
}

/* A program may poll its set from elsewhere while it starts up, and while it shuts down. */
static bool may_be_start_or_end(const struct kymo_idle_thread *thread, const struct kymo_loop *loop,
                                const struct kymo_wait *wait)
{
    if (loop->iterations == 0 && wait->site != loop->wait.site && !kymo_is_foreign(thread, wait))
        return true;
    if (!wait->may_block)
        return loop->other_place == 0 &&
               2 * loop->joined_time > kymo_loop_time() - kymo_iteration_start(loop->executor);
    return thread->is_main && wait->depth != loop->wait.depth &&
           (loop->iterations < START_UP_ITERATIONS || !loop->has_blocked);
}

static void continue_loop(struct kymo_idle_thread *thread, struct kymo_loop *loop,
                          const struct kymo_wait *wait)
{
    struct kymo_wait known = *wait;
    bool run_counts = true;

    if (wait->is_unread && is_single_wait(wait) == is_single_wait(&loop->wait)) {
        known.descriptor = loop->wait.descriptor;
        memcpy(known.ends, loop->wait.ends, sizeof known.ends);
    }
    if (loop->wait.kind == KYMO_PARK)
        loop->wait = known;
    /* A poll of an embedded loop's descriptor leaves that loop as it is. */
    if (is_kernel_set(wait) == is_kernel_set(&loop->wait)) {
        if (!kymo_is_same_place(&loop->wait, wait)) {
            run_counts = place_of(thread, wait) == loop->other_place ||
                         !may_be_start_or_end(thread, loop, wait);
            loop->other_place = place_of(thread, &loop->wait);
        }
        if (loop->iterations == 0 || known.descriptor != loop->wait.descriptor)
            loop->is_not_a_loop = kymo_is_non_loop_wait(thread, &known);
        loop->wait = known;
    }
    loop->has_blocked |= wait->may_block;
    loop->iterations += loop->iterations != UINT32_MAX;
    kymo_drop_loops_from(thread, loop + 1);
    if (loop != thread->billed && kymo_takes_over(thread, loop)) {
        start_billing(thread, loop, wait);
        give_executor(thread, loop, true);
    }
    kymo_return_to_loop(thread, loop, run_counts);
}

struct kymo_loop *kymo_idle_before_wait(struct kymo_idle_thread *thread,
                                        const struct kymo_wait *wait)
{
    bool is_sleep = wait->descriptor == KYMO_NO_DESCRIPTOR && !wait->is_unread && wait->may_block;
    struct kymo_loop *loop = is_sleep ? kymo_begin_nap(thread, wait) : NULL;

    if (loop != NULL)
        return loop;
    kymo_note_waiter(thread, wait);
    loop = kymo_find_loop(thread, wait);
    if (loop != NULL && kymo_is_preparation(thread, loop)) {
        drop_loop(thread, loop, 0);
        loop = NULL;
    }
    /* A few empty polls leave it open whether the first nap was a handler's. */
    if (loop == NULL)
        loop = kymo_add_loop(thread, wait);
    else if (loop->has_first_nap && !wait->may_block && loop->empty_waits <= POLLS_AFTER_NAP)
        kymo_drop_loops_from(thread, loop + 1);
    else
        continue_loop(thread, loop, wait);
    kymo_note_turn(thread, loop);
    return loop;
}

/* When the process was told to end, or 0 if it was not, or has lived on. */
static uint64_t find_ending(struct kymo_idle_process *process)
{
    uint64_t ending_at = kymo_load(&process->ending_at);

    if (ending_at == 0 || !kymo_has_lasted(ending_at, SHUTDOWN_MS))
        return ending_at;
    __atomic_compare_exchange_n(&process->ending_at, &ending_at, 0, false, __ATOMIC_RELAXED,
                                __ATOMIC_RELAXED);
    return 0;
}

void kymo_wake_loop(struct kymo_idle_thread *thread, struct kymo_loop *loop)
{
    if (loop->awaits_executor)
        give_executor(thread, loop, loop->needs_executor);
    loop->woke_at = kymo_loop_time();
    loop->ending_turns = find_ending(thread->process) != 0 ? loop->ending_turns + 1 : 0;

    bool is_trusted = kymo_is_trusted(thread, loop) && !is_ending(loop);

    if (is_trusted)
        kymo_begin_iteration(loop->executor, thread->node);
    else
        kymo_begin_tentative_iteration(loop->executor, kymo_mark_of(thread, loop));
    thread->steady = is_trusted && loop == end_of(thread) - 1 && loop->executor != NULL &&
                             loop->iterations >= START_UP_ITERATIONS
                         ? loop
                         : NULL;
}

void kymo_idle_after_wait(struct kymo_idle_thread *thread, struct kymo_loop *loop, long found)
{
    /* A signal handler may have dropped the loop meanwhile. */
    if (loop >= end_of(thread))
        return;
    loop->empty_waits = found == 0 ? loop->empty_waits + 1 : 0;
    loop->has_found_work |= found > 0;
    if (loop->has_first_nap && found == 0)
        return;
    if (loop->has_first_nap)
        kymo_return_to_loop(thread, loop, false);
    kymo_wake_loop(thread, loop);
}

void kymo_idle_accept(struct kymo_idle_thread *thread)
{
    struct kymo_loop *loop = thread->billed;

    if (loop == NULL || loop != end_of(thread) - 1 || is_kernel_set(&loop->wait) ||
        !kymo_has_lasted(kymo_iteration_start(loop->executor), ACCEPTING_MS))
        return;
    kymo_return_to_loop(thread, loop, true);
    kymo_wake_loop(thread, loop);
}

void kymo_idle_start_thread(struct kymo_idle_thread *thread)
{
    if (thread->billed == NULL || !kymo_is_young(thread->billed))
        return;
    kymo_make_tentative(thread->billed->executor, thread->billed->wait.site);
    thread->steady = NULL;
}

void kymo_idle_learn_list(struct kymo_idle_thread *thread, struct kymo_loop *loop,
                          const struct kymo_wait *wait)
{
    /* An epoll loop that is embedded in another keeps its own descriptor. */
    if (is_kernel_set(&loop->wait))
        return;
    if (loop->iterations != 0 && loop->wait.descriptor != wait->descriptor)
        loop->is_not_a_loop = kymo_is_non_loop_wait(thread, wait);
    loop->wait.descriptor = wait->descriptor;
    memcpy(loop->wait.ends, wait->ends, sizeof wait->ends);
}

static bool is_shutdown(const struct kymo_idle_thread *thread, const struct kymo_loop *loop)
{
    uint64_t ending_at = kymo_load(&thread->process->ending_at);
    uint64_t start = kymo_iteration_start(loop->executor);

    return loop->ending_turns != 0 ||
           (ending_at >= start && !kymo_is_longer(start, ending_at, SHORT_RUN_MS));
}

/*
 * Settles a run that never gets back to its wait. Only its stack can tell a last handler from what
 * follows the loop, so this returns the mark for the watcher, or 0. With `bills_short`, a run that
 * is too short for the watcher to sample counts.
 */
static uint64_t end_last_run(struct kymo_idle_thread *thread, struct kymo_loop *loop,
                             bool bills_short)
{
    if (loop != thread->billed)
        return 0;

    bool may_count = loop->iterations != 0 && loop->wait.kind != KYMO_PARK &&
                     !loop->has_first_nap && !is_shutdown(thread, loop);
    bool counts = may_count && bills_short &&
                  !kymo_has_lasted(kymo_iteration_start(loop->executor), SHORT_RUN_MS);

    if (counts)
        kymo_bill_iteration(loop->executor, thread->node);
    stop_billing(thread, KYMO_LIKELY_LOOP);
    return may_count && !counts ? loop->wait.site : 0;
}

static bool is_of_two(const struct kymo_wait *wait, int descriptor)
{
    return wait->kind == KYMO_POLL && wait->descriptor == KYMO_SEVERAL_DESCRIPTORS &&
           wait->list_end - wait->list == 2 * KYMO_POLL_ENTRY_BYTES &&
           (wait->ends[0] == descriptor || wait->ends[1] == descriptor);
}

bool kymo_idle_waits_for(const struct kymo_idle_thread *thread, int descriptor)
{
    for (uint32_t i = 0; descriptor >= 0 && i < thread->count; i++) {
        const struct kymo_wait *wait = &thread->loops[i].wait;

        if (wait->descriptor == descriptor || is_of_two(wait, descriptor))
            return true;
    }
    return false;
}

/* A loop ends with its last descriptor. */
static void end_descriptor(struct kymo_idle_thread *thread, int descriptor, bool is_closed_now)
{
    for (struct kymo_loop *loop = end_of(thread); loop-- != thread->loops;) {
        if (loop->wait.descriptor == descriptor) {
            drop_loop(thread, loop, is_closed_now ? end_last_run(thread, loop, true) : 0);
        } else if (is_of_two(&loop->wait, descriptor)) {
            loop->wait.descriptor = loop->wait.ends[loop->wait.ends[0] == descriptor];
        }
    }
}

void kymo_idle_open_epoll(struct kymo_idle_thread *thread, int descriptor)
{
    end_descriptor(thread, descriptor, false);
    kymo_note_epoll(thread, descriptor);
}

void kymo_idle_close(struct kymo_idle_thread *thread, int descriptor)
{
    end_descriptor(thread, descriptor, true);
}

void kymo_idle_end_thread(struct kymo_idle_thread *thread, enum kymo_thread_end how)
{
    struct kymo_loop *billed = thread->billed;

    if (billed != NULL && (how != KYMO_CUT_OFF || is_shutdown(thread, billed))) {
        uint64_t mark = end_last_run(thread, billed, how == KYMO_CALLED_EXIT);

        if (how == KYMO_LEFT_THREAD || mark != 0)
            drop_loop(thread, billed, mark);
    }
    /* At the end of the process, the other executors stay tentative for the report to tell of. */
    if (how == KYMO_LEFT_THREAD)
        kymo_drop_loops_from(thread, thread->loops);
}
