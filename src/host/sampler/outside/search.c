/*
 * Finds the threads that have loops. Most are seen in their waits. One that never blocks is caught
 * by a breakpoint. One that hung before kymo came is known by its stack, or by the set that it has
 * left unserved.
 */
#include "host/sampler/outside/threads.h"

#include "format/monotonic.h"
#include "host/proc/processes.h"
#include "host/util/time_range.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MS UINT64_C(1000000)
#define FIRST_INTERVAL_NS (20 * MS)
#define INTERVAL_MAX_NS (4000 * MS)
#define SEARCH_HITS 4u

/* Hung loops are searched for at these ages of the observer. The second also guesses. */
static const uint64_t hung_search_ns[] = {10 * MS, 60 * MS, 300 * MS};

static struct observed_thread *find_observed(const struct observer *observer, pid_t id)
{
    for (size_t i = 0; i < observer->threads.count; i++) {
        if (observer->threads.items[i].id.thread == id)
            return &observer->threads.items[i];
    }
    return NULL;
}

static void read_name(struct observed_thread *thread)
{
    memcpy(thread->name, process_status(thread->id.thread).name, sizeof thread->name);
}

void list_threads(struct observer *observer)
{
    pid_t pid = observer->watch->local_pid;
    pid_list ids = list_proc_numbers(pid, "task");

    for (size_t i = 0; i < ids.count; i++) {
        if (find_observed(observer, ids.items[i]) != NULL)
            continue;

        struct observed_thread *thread = LIST_ADD(observer->threads);

        *thread =
            (struct observed_thread){{pid, ids.items[i]},  .files = {-1, -1},
                                     .is_unread = true,    .search_interval_ns = FIRST_INTERVAL_NS,
                                     .executor = NO_INDEX, .own.kind = OTHER_CALL};
        read_name(thread);
    }
    free(ids.items);
}

static bool are_namesakes(const struct observed_thread *one, const struct observed_thread *other)
{
    return one != other && strcmp(one->name, other->name) == 0;
}

bool is_peer_of_loop(const struct observer *observer, const struct observed_thread *thread)
{
    /* A thread that was given no name has its process's. */
    if (strcmp(thread->name, observer->watch->process.name) == 0)
        return false;
    for (size_t i = 0; i < observer->threads.count; i++) {
        if (has_loop(&observer->threads.items[i]) &&
            are_namesakes(thread, &observer->threads.items[i]))
            return true;
    }
    return false;
}

static bool share_set(const struct observed_thread *one, const struct observed_thread *other)
{
    return one != other && has_loop(one) && has_loop(other) && is_set_wait(&one->own) &&
           one->own.descriptor == other->own.descriptor;
}

/* Whether others may take turns with the thread. Until they are seen to, their name must do. */
static bool may_be_in_pool(const struct observer *observer, const struct observed_thread *thread)
{
    for (size_t i = 0; i < observer->threads.count; i++) {
        const struct observed_thread *other = &observer->threads.items[i];

        if (share_set(thread, other) ||
            (is_main_thread(thread)
                 ? !has_loop(thread) && has_loop(other)
                 : are_namesakes(thread, other) && !has_loop(other) && !is_main_thread(other)))
            return true;
    }
    return false;
}

bool is_resting(struct observer *observer, struct observed_thread *thread)
{
    pid_t awaited = 0;

    if (!may_be_in_pool(observer, thread))
        return false;
    refresh_code_map(observer, thread->id);

    struct raw_wait wait =
        find_wait(observer->process, memory_of(observer), thread->id, &thread->entry, &awaited);
    const struct observed_thread *holder = find_observed(observer, awaited);

    free(wait.name);
    peer_search_release(wait.peer);
    /* Workers may take their turns under a mutex, and a main thread may only wait for them. */
    if (holder != NULL && (wait.kind != WAIT_THREAD || has_loop(thread)))
        return share_set(thread, holder) || (has_loop(thread) && are_namesakes(thread, holder) &&
                                             holder->call.kind == thread->own.kind);
    return observer->process->interpreter == NULL ||
           !find_loop_signs(observer, thread, false).has_scripts;
}

static bool adopt_by_hit(struct observer *observer, struct observed_thread *thread)
{
    struct hit hit;

    for (size_t i = 0; i < thread->points.count; i++) {
        struct wait_point *point = &thread->points.items[i];

        while (breakpoint_take(&point->breakpoint, &hit)) {
            struct seen_wait wait = decode_hit(observer, thread, point, &hit);

            if (point->call == AT_NUMBER ? wait.kind != OTHER_CALL
                                         : is_loop_wait(observer, thread, &wait)) {
                read_name(thread);
                begin_loop(observer, thread, wait);
                return true;
            }
        }
    }
    return false;
}

/* The wait of a loop that is only known to be of this kind. */
static struct seen_wait guess_wait(const struct observer *observer, unsigned kind)
{
    for (size_t i = 0; kind <= KYMO_RING && i < observer->unserved.count; i++) {
        const struct kernel_set *set = &observer->unserved.items[i];

        if (set->kind == kind || i + 1 == observer->unserved.count)
            return (struct seen_wait){set->kind, .descriptor = set->descriptor};
    }
    return (struct seen_wait){kind, .descriptor = KYMO_NO_DESCRIPTOR};
}

static void list_unserved(struct observer *observer)
{
    list_sets(observer);
    observer->unserved.count = 0;
    for (size_t i = 0; i < observer->sets.count; i++) {
        bool is_served = false;

        for (size_t j = 0; j < observer->threads.count; j++) {
            const struct observed_thread *thread = &observer->threads.items[j];
            struct observed_thread as_owner = *thread;

            as_owner.own =
                (struct seen_wait){KYMO_EPOLL, observer->sets.items[i].descriptor, .depth = 1};
            is_served |= (has_loop(thread) && thread->own.depth != 0 && is_set_wait(&thread->own) &&
                          thread->own.descriptor == as_owner.own.descriptor) ||
                         is_own_wait(observer, &as_owner, &thread->call);
        }
        if (!is_served)
            *LIST_ADD(observer->unserved) = observer->sets.items[i];
    }
}

/* Returns false if the search of the code must go on. */
static bool set_trap(struct observer *observer, struct observed_thread *thread)
{
    list_unserved(observer);
    thread->points.count = 0;

    struct loop_signs signs = find_loop_signs(observer, thread, false);

    thread->own = guess_wait(observer, signs.kind);
    thread->own.depth = 0;
    thread->trap_kind = thread->own.kind;
    thread->own.kind = OTHER_CALL;
    add_wait_functions(observer, observer->sets.count != 0 ? KYMO_EPOLL : KYMO_POLL,
                       &thread->points);
    add_wait_functions(observer, observer->sets.count != 0 ? KYMO_POLL : KYMO_SELECT,
                       &thread->points);
    arm_breakpoints(observer, thread, WAIT_POINTS, SEARCH_HITS);
    return !signs.is_unfinished;
}

void search_thread(struct observer *observer, struct observed_thread *thread)
{
    uint64_t now_ns = thread->looked_ns;

    if (!thread->has_run)
        return;
    if (is_loop_wait(observer, thread, &thread->call)) {
        close_breakpoints(thread);
        read_name(thread);
        begin_loop(observer, thread, thread->call);
        return;
    }
    if (adopt_by_hit(observer, thread))
        return;
    close_breakpoints(thread);
    /* A loop that never blocks is either saturated, or naps between its polls. */
    if (!observer->has_breakpoints || now_ns < thread->search_ns ||
        !(thread->is_running || thread->call.kind == KYMO_NAP))
        return;
    read_name(thread);
    if (!set_trap(observer, thread))
        return;
    thread->search_ns = now_ns + thread->search_interval_ns;
    thread->search_interval_ns = earlier_of(2 * thread->search_interval_ns, INTERVAL_MAX_NS);
}

/* Whether the call is one in which a server with no loop waits for its next job. */
static bool awaits_work(const struct observed_thread *thread)
{
    long call = thread->is_running ? NO_CALL : thread->entry.call;

    return call == SYS_accept || call == SYS_accept4 || call == SYS_rt_sigsuspend ||
           call == SYS_rt_sigtimedwait;
}

static bool is_parked(struct observer *observer, struct observed_thread *thread)
{
    return awaits_work(thread) || (thread->call.kind == KYMO_PARK && is_resting(observer, thread));
}

/* A fork has its parent's stack, which may be inside the parent's loop. */
static bool is_copy_of_parent(const struct observer *observer)
{
    const struct watch *watch = observer->watch;

    return watch->slot.is_fork &&
           strcmp(process_status(process_status(watch->local_pid).parent).name,
                  watch->process.name) == 0;
}

static void search_stack(struct observer *observer, struct observed_thread *thread)
{
    bool has_unserved = observer->unserved.count != 0;

    if (has_loop(thread)) {
        /* It may have been seen in a wait that its real loop's handler makes. */
        if (!has_unserved || observer->searches != 0 || thread->is_running ||
            !is_own_wait(observer, thread, &thread->call))
            return;

        struct loop_signs signs = find_loop_signs(observer, thread, true);

        if (is_set_wait(&thread->own) ? signs.is_nested : signs.kind == KYMO_EPOLL)
            begin_loop(observer, thread, guess_wait(observer, KYMO_EPOLL));
        return;
    }
    if (!(has_unserved ||
          (is_main_thread(thread) && observer->sets.count == 0 && !is_copy_of_parent(observer))) ||
        is_parked(observer, thread) || adopt_by_hit(observer, thread))
        return;
    close_breakpoints(thread);
    thread->points.count = 0;

    unsigned kind = find_loop_signs(observer, thread, true).kind;

    if (kind == OTHER_CALL && thread->call.kind != KYMO_PARK && is_peer_of_loop(observer, thread))
        kind = KYMO_EPOLL;
    if (kind != OTHER_CALL && (kind > KYMO_RING ? is_main_thread(thread) : has_unserved))
        begin_loop(observer, thread, guess_wait(observer, kind));
}

/* With a set that nobody serves and no loop, the only thread that is not parked has left it. */
static struct observed_thread *guess_hung_thread(struct observer *observer)
{
    struct observed_thread *found = NULL;
    size_t count = 0;

    for (size_t i = 0; i < observer->threads.count; i++) {
        struct observed_thread *thread = &observer->threads.items[i];

        if (has_loop(thread) || awaits_work(thread))
            return NULL;
        if (thread->call.kind != KYMO_PARK || observer->threads.count == 1) {
            found = thread;
            count++;
        }
    }
    return count == 1 && observer->unserved.count != 0 ? found : NULL;
}

void search_hung_loops(struct observer *observer)
{
    if (!observer->is_older || observer->searches == COUNT_OF(hung_search_ns) ||
        monotonic_ns() - observer->began_ns < hung_search_ns[observer->searches])
        return;
    for (size_t i = 0; i < observer->threads.count; i++) {
        struct observed_thread *thread = &observer->threads.items[i];

        if (!has_loop(thread) && read_thread(observer, thread))
            search_thread(observer, thread);
    }
    list_unserved(observer);
    /* The main thread comes last, since it rests if others have loops. */
    for (size_t i = observer->threads.count; i-- > 0;)
        search_stack(observer, &observer->threads.items[i]);

    struct observed_thread *hung = observer->searches == 1 ? guess_hung_thread(observer) : NULL;

    if (hung != NULL)
        begin_loop(observer, hung, guess_wait(observer, KYMO_EPOLL));
    observer->searches++;
}
