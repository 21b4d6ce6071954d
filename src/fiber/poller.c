#include "fiber/poller.h"

#include "fiber/descriptors.h"
#include "fiber/files.h"
#include "fiber/scheduler.h"

#include <errno.h>
#include <limits.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

/* From Linux 5.11, and the same on every architecture. */
#define SYSCALL_EPOLL_PWAIT2 441

#define NS_PER_MS 1000000u
#define WAKER_SLEEP_NS 50000

int kymo_open_poller(struct group *group)
{
    /* Edge-triggered, so it never needs reading. */
    struct epoll_event woken = {EPOLLIN | EPOLLET, {.u64 = WAKE_EVENT}};

    group->wake_fd = -1;
    if ((group->epoll = epoll_create1(EPOLL_CLOEXEC)) >= 0 &&
        (group->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) >= 0 &&
        epoll_ctl(group->epoll, EPOLL_CTL_ADD, group->wake_fd, &woken) == 0)
        return 0;

    int error = errno;

    kymo_close_poller(group);
    return -error;
}

void kymo_close_poller(struct group *group)
{
    /* Partner: kymo_unlock_and_wake_thread. A group without a thread is not asleep, so no more
     * come. */
    while (kymo_load_acquire(&group->wakers) != 0)
        nanosleep(&(struct timespec){.tv_nsec = WAKER_SLEEP_NS}, NULL);
    tsan_acquire(&group->wakers);
    kymo_forget_registrations(group);
    if (group->wake_fd >= 0)
        close(group->wake_fd);
    if (group->epoll >= 0)
        close(group->epoll);
}

/* The unlock comes first, or the woken thread could preempt this one and find the group locked. */
void kymo_unlock_and_wake_thread(struct group *group)
{
    group->is_asleep = false;
    __atomic_fetch_add(&group->wakers, 1, __ATOMIC_RELAXED);
    spin_unlock(&group->lock);
    /* The bare call, as glibc's is a point of cancellation. */
    if (syscall(SYS_write, group->wake_fd, &(uint64_t){1}, sizeof(uint64_t)) < 0)
        kymo_abort_runtime(KYMO_FATAL_POLLER_FAILURE,
                           "a group cannot be woken; was its descriptor closed?");
    /* Partner: kymo_close_poller. */
    tsan_release(&group->wakers);
    __atomic_fetch_sub(&group->wakers, 1, __ATOMIC_RELEASE);
}

/*
 * kymo run finds loops by their calls of the C library. A dedicated group is meant to block, so it
 * makes the system call itself, and is not taken for one.
 */
static int call_epoll(const struct group *group, struct epoll_event *events, long call,
                      long timeout)
{
    if (group->id < KYMO_FIRST_DEDICATED_GROUP)
        return call == SYS_epoll_pwait
                   ? epoll_wait(group->epoll, events, BATCH_EVENTS, (int)timeout)
                   : (int)syscall(call, group->epoll, events, BATCH_EVENTS, timeout, NULL, 0);

    int count = (int)kymo_bare_wait(group->epoll, events, BATCH_EVENTS, timeout, call);

    if (count < 0)
        errno = -count;
    return count;
}

static int wait_for_events(const struct group *group, uint64_t deadline, struct epoll_event *events)
{
    static bool lacks_nanoseconds;

    if (deadline == 0 || deadline == KYMO_NO_DEADLINE)
        return call_epoll(group, events, SYS_epoll_pwait, deadline == 0 ? 0 : -1);

    uint64_t ns = time_until(deadline);

    if (!kymo_load(&lacks_nanoseconds)) {
        struct timespec timeout = timespec_of(ns);
        int count = call_epoll(group, events, SYSCALL_EPOLL_PWAIT2, (long)&timeout);

        /* An old container's filter refuses calls that it does not know. */
        if (count >= 0 || (errno != ENOSYS && errno != EPERM))
            return count;
        kymo_store(&lacks_nanoseconds, true);
    }
    return call_epoll(group, events, SYS_epoll_pwait,
                      ns / NS_PER_MS < INT_MAX ? (int)((ns + NS_PER_MS - 1) / NS_PER_MS) : INT_MAX);
}

void kymo_poll(struct group *group, uint64_t deadline, struct poll_batch *batch)
{
    batch->count = wait_for_events(group, deadline, batch->events);
    if (batch->count >= 0)
        return;
    if (errno != EINTR) {
        spin_lock(&group->lock);
        set_word(group, KYMO_GROUP_THREAD_STATE, KYMO_THREAD_FAILED + 1);
        spin_unlock(&group->lock);
        kymo_abort_runtime(KYMO_FATAL_POLLER_FAILURE,
                           "a group's epoll failed; was its descriptor closed?");
    }
    batch->count = 0;
}

void kymo_deliver(struct group *group, const struct poll_batch *batch)
{
    spin_lock(&group->lock);
    count_word(group, KYMO_GROUP_POLL_BATCHES);
    set_word(group, KYMO_GROUP_POLL_EVENTS,
             group->words[KYMO_GROUP_POLL_EVENTS] + (unsigned)batch->count);
    spin_unlock(&group->lock);
    /* Prefetch for all events first, so that their cache misses overlap. */
    for (int i = 1; i < batch->count; i++) {
        uint64_t data = batch->events[i].data.u64;

        if (data != FILE_RING_EVENT && data != WAKE_EVENT)
            kymo_prefetch_event(data);
    }
    for (int i = 0; i < batch->count; i++) {
        uint64_t data = batch->events[i].data.u64;

        if (data == FILE_RING_EVENT)
            kymo_take_completions(group);
        else if (data != WAKE_EVENT)
            kymo_descriptor_event(group, data, batch->events[i].events);
    }
}
