/* libkymo-agent-sockets.so: input and output on sockets. */
#include "agent/events/counts.h"
#include "agent/events/descriptors.h"

#include <sys/socket.h>
#include <sys/uio.h>

/* In place of a descriptor, for a call that is not to be counted. */
#define UNCOUNTED (-1)

__attribute__((constructor)) static void start(void)
{
    share_counts(KYMO_SOCKET_EVENTS);
}

/* Call this before the transfer, since another thread may close the descriptor during it. */
static int if_socket(int descriptor)
{
    return is_socket(descriptor) ? descriptor : UNCOUNTED;
}

/* A peek leaves the bytes for a later call, and the error queue holds no input. */
static int if_consumed(int descriptor, int flags)
{
    return (flags & (MSG_PEEK | MSG_ERRQUEUE)) == 0 ? descriptor : UNCOUNTED;
}

static ssize_t note_transfer(bool is_input, int descriptor, ssize_t size)
{
    if (descriptor == UNCOUNTED || size < 0)
        return size;
    add_count(is_input ? KYMO_READS : KYMO_WRITES, 1);
    add_count(is_input ? KYMO_BYTES_IN : KYMO_BYTES_OUT, (uint64_t)size);
    RECORD({is_input ? KYMO_EVENT_RECV_EXIT : KYMO_EVENT_SEND_EXIT, (uintptr_t)descriptor},
           {KYMO_EVENT_LENGTH, (uintptr_t)size});
    return size;
}

#define note_input(descriptor, size) note_transfer(true, descriptor, size)
#define note_output(descriptor, size) note_transfer(false, descriptor, size)

static ssize_t size_of_messages(const struct mmsghdr *messages, int count)
{
    ssize_t size = count < 0 ? -1 : 0;

    for (int i = 0; i < count; i++)
        size += messages[i].msg_len;
    return size;
}

/* The calls that take any descriptor. Each has it as its parameter `descriptor`. */
#define ON_ANY_DESCRIPTOR(note, name, arguments, ...)                                              \
    INTERPOSE(ssize_t, name, int descriptor, __VA_ARGS__)                                          \
    {                                                                                              \
        int counted = if_socket(descriptor);                                                       \
                                                                                                   \
        return note(counted, NEXT(name) arguments);                                                \
    }

ON_ANY_DESCRIPTOR(note_input, read, (descriptor, bytes, size), void *bytes, size_t size)
ON_ANY_DESCRIPTOR(note_input, __read_chk, (descriptor, bytes, size, room), void *bytes, size_t size,
                  size_t room)
ON_ANY_DESCRIPTOR(note_input, readv, (descriptor, parts, count), const struct iovec *parts,
                  int count)
ON_ANY_DESCRIPTOR(note_output, write, (descriptor, bytes, size), const void *bytes, size_t size)
ON_ANY_DESCRIPTOR(note_output, writev, (descriptor, parts, count), const struct iovec *parts,
                  int count)

/* A socket has no offset, but these take -1 for none. */
#define WITH_OFFSET(note, name, offset_type)                                                       \
    ON_ANY_DESCRIPTOR(note, name, (descriptor, parts, count, offset, flags),                       \
                      const struct iovec *parts, int count, offset_type offset, int flags)

WITH_OFFSET(note_input, preadv2, off_t)
WITH_OFFSET(note_input, preadv64v2, off64_t)
WITH_OFFSET(note_output, pwritev2, off_t)
WITH_OFFSET(note_output, pwritev64v2, off64_t)

/* Either end may be a socket. */
#define BETWEEN_DESCRIPTORS(name, arguments, ...)                                                  \
    INTERPOSE(ssize_t, name, __VA_ARGS__)                                                          \
    {                                                                                              \
        int source = if_socket(from);                                                              \
        int target = if_socket(to);                                                                \
                                                                                                   \
        return note_output(target, note_input(source, NEXT(name) arguments));                      \
    }

BETWEEN_DESCRIPTORS(sendfile, (to, from, offset, size), int to, int from, off_t *offset,
                    size_t size)
BETWEEN_DESCRIPTORS(sendfile64, (to, from, offset, size), int to, int from, off64_t *offset,
                    size_t size)
BETWEEN_DESCRIPTORS(splice, (from, from_offset, to, to_offset, size, flags), int from,
                    off64_t *from_offset, int to, off64_t *to_offset, size_t size, unsigned flags)

/* The rest succeed only on sockets. */

INTERPOSE(ssize_t, recv, int descriptor, void *bytes, size_t size, int flags)
{
    return note_input(if_consumed(descriptor, flags), NEXT(recv)(descriptor, bytes, size, flags));
}

INTERPOSE(ssize_t, __recv_chk, int descriptor, void *bytes, size_t size, size_t room, int flags)
{
    return note_input(if_consumed(descriptor, flags),
                      NEXT(__recv_chk)(descriptor, bytes, size, room, flags));
}

INTERPOSE(ssize_t, recvfrom, int descriptor, void *bytes, size_t size, int flags,
          struct sockaddr *peer, socklen_t *peer_size)
{
    return note_input(if_consumed(descriptor, flags),
                      NEXT(recvfrom)(descriptor, bytes, size, flags, peer, peer_size));
}

INTERPOSE(ssize_t, __recvfrom_chk, int descriptor, void *bytes, size_t size, size_t room, int flags,
          struct sockaddr *peer, socklen_t *peer_size)
{
    return note_input(if_consumed(descriptor, flags),
                      NEXT(__recvfrom_chk)(descriptor, bytes, size, room, flags, peer, peer_size));
}

INTERPOSE(ssize_t, recvmsg, int descriptor, struct msghdr *message, int flags)
{
    return note_input(if_consumed(descriptor, flags), NEXT(recvmsg)(descriptor, message, flags));
}

INTERPOSE(int, recvmmsg, int descriptor, struct mmsghdr *messages, unsigned room, int flags,
          struct timespec *timeout)
{
    int count = NEXT(recvmmsg)(descriptor, messages, room, flags, timeout);

    note_input(if_consumed(descriptor, flags), size_of_messages(messages, count));
    return count;
}

INTERPOSE(ssize_t, send, int descriptor, const void *bytes, size_t size, int flags)
{
    return note_output(descriptor, NEXT(send)(descriptor, bytes, size, flags));
}

INTERPOSE(ssize_t, sendto, int descriptor, const void *bytes, size_t size, int flags,
          const struct sockaddr *peer, socklen_t peer_size)
{
    return note_output(descriptor, NEXT(sendto)(descriptor, bytes, size, flags, peer, peer_size));
}

INTERPOSE(ssize_t, sendmsg, int descriptor, const struct msghdr *message, int flags)
{
    return note_output(descriptor, NEXT(sendmsg)(descriptor, message, flags));
}

INTERPOSE(int, sendmmsg, int descriptor, struct mmsghdr *messages, unsigned offered, int flags)
{
    int count = NEXT(sendmmsg)(descriptor, messages, offered, flags);

    note_output(descriptor, size_of_messages(messages, count));
    return count;
}
