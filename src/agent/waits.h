/* Describes a call that waits, and tells the model of it. */
#ifndef KYMO_AGENT_WAITS_H
#define KYMO_AGENT_WAITS_H

#include "agent/loops.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

/* These are macros, since the site and the depth are those of the interposer's caller. */
#define AT_CALLER(name, description)                                                               \
    struct kymo_wait name = description;                                                           \
                                                                                                   \
    name.site = (uintptr_t)__builtin_return_address(0);                                            \
    name.depth = (uintptr_t)__builtin_dwarf_cfa()

#define RETURN_AFTER_WAIT(description, call)                                                       \
    do {                                                                                           \
        AT_CALLER(wait, description);                                                              \
                                                                                                   \
        struct kymo_loop *loop = kymo_before_wait(wait);                                           \
        __typeof__(call) result = call;                                                            \
                                                                                                   \
        if (wait.is_unread && result >= 0 && loop != NULL)                                         \
            kymo_learn_list(loop, (const struct pollfd *)wait.list,                                \
                            (wait.list_end - wait.list) / sizeof(struct pollfd));                  \
        kymo_after_wait(loop, wait.kind == KYMO_RING ? result >= 0 : result);                      \
        return result;                                                                             \
    } while (0)

/* This returns only if the model follows the pause. Otherwise the caller makes the call. */
#define RETURN_IF_FOLLOWED(pause_kind, has_no_timeout, call)                                       \
    do {                                                                                           \
        AT_CALLER(pause, ((struct kymo_wait){.descriptor = KYMO_NO_DESCRIPTOR,                     \
                                             .kind = (pause_kind),                                 \
                                             .may_block = (has_no_timeout)}));                     \
        if (!kymo_before_pause(&pause))                                                            \
            break;                                                                                 \
                                                                                                   \
        __typeof__(call) result = call;                                                            \
                                                                                                   \
        kymo_after_pause(&pause);                                                                  \
        return result;                                                                             \
    } while (0)

KYMO_HOT struct kymo_wait on_ring(int descriptor, bool may_block)
{
    return (struct kymo_wait){.descriptor = descriptor, .kind = KYMO_RING, .may_block = may_block};
}

/* A bad pointer is for the kernel to refuse, so only what is on the stack is read before a call. */

KYMO_HOT bool is_blocking(const struct timespec *timeout)
{
    return !kymo_is_on_stack(timeout, sizeof *timeout) || (timeout->tv_sec | timeout->tv_nsec) != 0;
}

KYMO_HOT struct kymo_wait on_epoll(int descriptor, const struct epoll_event *events, int room,
                                   bool may_block)
{
    return (struct kymo_wait){.list = (uintptr_t)events,
                              .list_end = (uintptr_t)events + (size_t)room * sizeof *events,
                              .descriptor = descriptor,
                              .kind = KYMO_EPOLL,
                              .may_block = may_block};
}

KYMO_HOT struct kymo_wait describe_list(const struct pollfd *list, nfds_t count, bool may_read,
                                        bool may_block)
{
    int first = count != 0 && may_read && list[0].fd >= 0 ? list[0].fd : KYMO_NO_DESCRIPTOR;
    int last = count > 1 && may_read ? list[count - 1].fd : KYMO_NO_DESCRIPTOR;

    /* Only a short list is worth reading after the call, as its loop may end with a close. */
    return (struct kymo_wait){.list = (uintptr_t)list,
                              .list_end = (uintptr_t)list + count * sizeof *list,
                              .descriptor = count > 1 ? KYMO_SEVERAL_DESCRIPTORS : first,
                              .ends = {first, last},
                              .kind = KYMO_POLL,
                              .may_block = may_block,
                              .is_unread = count - 1 < 2 && !may_read};
}

KYMO_HOT struct kymo_wait on_list(const struct pollfd *list, nfds_t count, bool may_block)
{
    return describe_list(list, count,
                         count <= UINT32_MAX && kymo_is_on_stack(list, count * sizeof *list),
                         may_block);
}

void kymo_learn_list(struct kymo_loop *loop, const struct pollfd *list, nfds_t count);

KYMO_HOT unsigned long word_of(const fd_set *set, unsigned index)
{
    return set != NULL ? ((const unsigned long *)set)[index] : 0;
}

KYMO_HOT int lone_descriptor(int count, const fd_set *reading, const fd_set *writing)
{
    size_t size = ((size_t)count + NFDBITS - 1) / NFDBITS * sizeof(unsigned long);
    int found = KYMO_NO_DESCRIPTOR;

    /* Some programs pass the limit on descriptors as the count, with shorter sets. */
    if (count > FD_SETSIZE ||
        (count > 0 && ((reading != NULL && !kymo_is_on_stack(reading, size)) ||
                       (writing != NULL && !kymo_is_on_stack(writing, size)))))
        return KYMO_SEVERAL_DESCRIPTORS;
    for (unsigned index = 0; (int)index * NFDBITS < count; index++) {
        unsigned long word = word_of(reading, index) | word_of(writing, index);

        if (word != 0 && (found >= 0 || (word & (word - 1)) != 0))
            return KYMO_SEVERAL_DESCRIPTORS;
        if (word != 0)
            found = (int)index * NFDBITS + __builtin_ctzl(word);
    }
    return found;
}

KYMO_HOT struct kymo_wait on_sets(int count, const fd_set *reading, const fd_set *writing,
                                  bool may_block)
{
    return (struct kymo_wait){.list = (uintptr_t)reading,
                              .list_end = (uintptr_t)reading,
                              .descriptor = lone_descriptor(count, reading, writing),
                              .ends = {count - 1, count - 1},
                              .kind = KYMO_SELECT,
                              .may_block = may_block};
}

KYMO_HOT bool is_blocking_timeval(const struct timeval *timeout)
{
    return !kymo_is_on_stack(timeout, sizeof *timeout) || (timeout->tv_sec | timeout->tv_usec) != 0;
}

#endif
