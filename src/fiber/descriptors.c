#include "fiber/descriptors.h"

#include "fiber/poller.h"
#include "fiber/waiting.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Two levels, up to 16 million numbers. Pages are never freed, so finding one takes no lock. */
#define PAGE_DESCRIPTORS 1024u
#define PAGES 16384u

#define READ_EVENTS (EPOLLIN | EPOLLRDHUP | EPOLLHUP | EPOLLERR)
#define WRITE_EVENTS (EPOLLOUT | EPOLLHUP | EPOLLERR)

/* One descriptor that a fiber waits for. The waiter is woken only under that descriptor's lock. */
struct watch {
    struct link link;
    struct waiter *waiter;
    struct descriptor *descriptor;
    uint32_t closes;
    int wanted;
    int found;
};

static struct descriptor *pages[PAGES];

static bool is_in_range(int number)
{
    return (unsigned)number < PAGES * PAGE_DESCRIPTORS;
}

struct descriptor *kymo_descriptor_of(int number)
{
    if (!is_in_range(number))
        return NULL;

    struct descriptor **place = &pages[(unsigned)number / PAGE_DESCRIPTORS];
    /* Partner: the exchange below. */
    struct descriptor *page = kymo_load_acquire(place);

    if (unlikely(page == NULL)) {
        struct descriptor *fresh = calloc(PAGE_DESCRIPTORS, sizeof *fresh);

        if (__atomic_compare_exchange_n(place, &page, fresh, false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_ACQUIRE))
            page = fresh;
        else
            free(fresh);
    }
    return page != NULL ? &page[(unsigned)number % PAGE_DESCRIPTORS] : NULL;
}

static bool is_registered(const struct descriptor *descriptor, const struct group *group)
{
    return descriptor->registered[group->id / 64] >> group->id % 64 & 1;
}

static void set_registered(struct descriptor *descriptor, const struct group *group, bool is_set)
{
    uint64_t bit = UINT64_C(1) << group->id % 64;

    descriptor->registered[group->id / 64] =
        (descriptor->registered[group->id / 64] & ~bit) | (is_set ? bit : 0);
    if (kymo_load(&descriptor->drained_by) == group->id + 1)
        kymo_store(&descriptor->drained_by, 0);
}

/* Call it under the descriptor's lock. */
static void reset_descriptor(struct descriptor *descriptor, bool is_owned, bool is_tcp)
{
    descriptor->is_owned = is_owned;
    kymo_store(&descriptor->short_read_drains, is_tcp);
    kymo_store(&descriptor->drained_by, 0);
    memset(descriptor->registered, 0, sizeof descriptor->registered);
}

bool kymo_own_descriptor(int number, bool is_tcp)
{
    struct descriptor *descriptor = kymo_descriptor_of(number);

    if (descriptor == NULL)
        return false;
    spin_lock(&descriptor->lock);
    /* A fiber that began to wait before it was connected goes on waiting. */
    descriptor->generation += descriptor->watches.first == NULL;
    reset_descriptor(descriptor, true, is_tcp);
    spin_unlock(&descriptor->lock);
    return true;
}

static int close_number(int number)
{
    return close(number) == 0 || errno == EINTR ? 0 : -errno;
}

int kymo_close(int number)
{
    refuse_forked_child();

    struct descriptor *descriptor = kymo_descriptor_of(number);

    if (descriptor == NULL)
        return close_number(number);
    spin_lock(&descriptor->lock);
    kymo_store(&descriptor->closes, descriptor->closes + 1);
    descriptor->generation++;
    reset_descriptor(descriptor, false, false);
    for (struct link *link = descriptor->watches.first; link != NULL; link = link->next)
        kymo_wake(OWNER_OF(link, struct watch, link)->waiter);

    /* Under the lock, or a wait that began just before it would never end. */
    int result = close_number(number);

    spin_unlock(&descriptor->lock);
    return result;
}

/* Registering reports a descriptor that is already ready, even if it was registered before. */
static int register_descriptor(struct descriptor *descriptor, const struct group *group, int number,
                               int wanted)
{
    struct epoll_event event = {EPOLLET | EPOLLRDHUP | EPOLLPRI,
                                {.u64 = (uint64_t)descriptor->generation << 32 | (unsigned)number}};
    int first_try = is_registered(descriptor, group) ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;

    for (struct link *link = descriptor->watches.first; link != NULL; link = link->next)
        wanted |= OWNER_OF(link, struct watch, link)->wanted;
    event.events |= (descriptor->is_owned || (wanted & KYMO_READABLE) ? EPOLLIN : 0u) |
                    (descriptor->is_owned || (wanted & KYMO_WRITABLE) ? EPOLLOUT : 0u);
    if (epoll_ctl(group->epoll, first_try, number, &event) != 0 &&
        ((errno != ENOENT && errno != EEXIST) ||
         epoll_ctl(group->epoll, first_try == EPOLL_CTL_ADD ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, number,
                   &event) != 0))
        return -errno;
    set_registered(descriptor, group, true);
    return 0;
}

static int begin_watch(struct watch *watch, int number, bool has_failed)
{
    const struct group *group = watch->waiter->fiber->group;
    struct descriptor *descriptor = kymo_descriptor_of(number);
    int result = 0;

    if (descriptor == NULL)
        return is_in_range(number) ? -ENOMEM : -EBADF;
    spin_lock(&descriptor->lock);
    /* The number may belong to another file than at the last wait. */
    descriptor->generation += !descriptor->is_owned && descriptor->watches.first == NULL;
    if (!has_failed || !descriptor->is_owned || !is_registered(descriptor, group))
        result = register_descriptor(descriptor, group, number, watch->wanted);
    if (result == 0) {
        watch->descriptor = descriptor;
        watch->closes = descriptor->closes;
        descriptor->last_group = (uint16_t)group->id;
        list_append(&descriptor->watches, &watch->link);
    }
    spin_unlock(&descriptor->lock);
    /* epoll refuses what is always ready, as a regular file is. */
    if (result == -EPERM)
        watch->found = watch->wanted;
    return result == -EPERM ? 0 : result;
}

/* False if the descriptor was closed meanwhile. */
static bool end_watch(struct watch *watch)
{
    struct descriptor *descriptor = watch->descriptor;

    if (descriptor == NULL)
        return true;
    spin_lock(&descriptor->lock);

    bool is_same = descriptor->closes == watch->closes;

    list_remove(&descriptor->watches, &watch->link);
    spin_unlock(&descriptor->lock);
    return is_same;
}

static int events_of(uint32_t kernels)
{
    return (kernels & READ_EVENTS ? KYMO_READABLE : 0) |
           (kernels & WRITE_EVENTS ? KYMO_WRITABLE : 0);
}

/* Serves a plain thread, and a check that does not wait. poll's event bits equal epoll's. */
static int poll_once(int number, int events, int cancel_number, uint64_t deadline)
{
    struct pollfd watched[] = {
        {number,
         (short)((events & KYMO_READABLE ? POLLIN : 0) | (events & KYMO_WRITABLE ? POLLOUT : 0)),
         0},
        {cancel_number, POLLIN, 0}};
    int count;

    do {
        struct timespec timeout = timespec_of(time_until(deadline));

        count = ppoll(watched, 2, deadline != KYMO_NO_DEADLINE ? &timeout : NULL, NULL);
    } while (count < 0 && errno == EINTR);
    if (count <= 0)
        return count == 0 ? -ETIMEDOUT : -errno;
    if ((watched[0].revents | watched[1].revents) & POLLNVAL)
        return -EBADF;
    return watched[1].revents != 0 ? -EINTR : events_of((uint16_t)watched[0].revents) & events;
}

int kymo_await(int number, int events, int cancel_number, uint64_t deadline, bool has_failed)
{
    struct waiter self = {.fiber = current_fiber()};
    struct watch wanted = {.waiter = &self, .wanted = events};
    struct watch cancel = {.waiter = &self, .wanted = KYMO_READABLE};

    if (self.fiber == NULL || deadline == 0)
        return poll_once(number, events, cancel_number, deadline);

    struct group *group = self.fiber->group;
    int result = begin_watch(&wanted, number, has_failed);

    if (result == 0 && cancel_number >= 0)
        result = begin_watch(&cancel, cancel_number, false);
    if (result == 0 && wanted.found == 0 && cancel.found == 0) {
        group->pollers++;
        result = park(&self, deadline,
                      WAITS_CANCELLABLY | KYMO_TASK_DESCRIPTOR_WAIT_FLAG |
                          (cancel_number >= 0 ? WAITS_FOR_INTERRUPT : 0),
                      KYMO_REASON_DESCRIPTOR);
        group->pollers--;
    }

    bool is_open = end_watch(&wanted);

    if (!end_watch(&cancel) || !is_open)
        return -EBADF;
    /* The deadline may have come before any poll could tell. */
    if (result == -ETIMEDOUT)
        return poll_once(number, events, cancel_number, 0);
    return result != 0 ? result : cancel.found != 0 ? -EINTR : wanted.found;
}

void kymo_prefetch_event(uint64_t data)
{
    struct descriptor *descriptor = kymo_descriptor_of((int)(uint32_t)data);

    spin_lock(&descriptor->lock);
    if (descriptor->watches.first != NULL)
        __builtin_prefetch(&OWNER_OF(descriptor->watches.first, struct watch, link)->waiter);
    spin_unlock(&descriptor->lock);
}

void kymo_descriptor_event(struct group *group, uint64_t data, uint32_t events)
{
    int number = (int)(uint32_t)data;
    struct descriptor *descriptor = kymo_descriptor_of(number);
    bool is_watched_here = false;

    spin_lock(&descriptor->lock);
    if (descriptor->generation != data >> 32)
        events = 0;
    if (events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR | EPOLLPRI))
        kymo_store(&descriptor->short_read_drains, false);
    if (events & (READ_EVENTS | EPOLLPRI))
        kymo_store(&descriptor->drained_by, 0);
    for (struct link *link = descriptor->watches.first; link != NULL; link = link->next) {
        struct watch *watch = OWNER_OF(link, struct watch, link);

        if (watch->waiter->fiber->group != group)
            continue;
        is_watched_here = true;
        if ((watch->found |= events_of(events) & watch->wanted) != 0)
            kymo_wake(watch->waiter);
    }
    /*
     * The descriptor's fiber has migrated, and its events would otherwise wake this group for ever.
     */
    if (!is_watched_here && descriptor->last_group != group->id) {
        epoll_ctl(group->epoll, EPOLL_CTL_DEL, number, NULL);
        set_registered(descriptor, group, false);
    }
    spin_unlock(&descriptor->lock);
}

void kymo_forget_registrations(const struct group *group)
{
    for (size_t index = 0; index < PAGES; index++) {
        struct descriptor *page = kymo_load_acquire(&pages[index]);

        for (size_t i = 0; page != NULL && i < PAGE_DESCRIPTORS; i++) {
            spin_lock(&page[i].lock);
            set_registered(&page[i], group, false);
            spin_unlock(&page[i].lock);
        }
    }
}
