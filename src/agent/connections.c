#include "agent/connections.h"

#include "agent/forks.h"
#include "agent/loops.h"

#include <errno.h>
#include <sys/socket.h>

/* All accesses are relaxed: the kernel orders a number's close before its next use. */
static uint8_t roles[65536];

enum kymo_socket_role kymo_role_of(int descriptor)
{
    return (unsigned)descriptor < sizeof roles ? kymo_load(&roles[descriptor]) : KYMO_NO_ROLE;
}

void kymo_set_role(int descriptor, enum kymo_socket_role role)
{
    if ((unsigned)descriptor < sizeof roles && kymo_role_of(descriptor) != role &&
        !kymo_is_vfork_child)
        kymo_store(&roles[descriptor], (uint8_t)role);
}

INTERPOSE(int, connect, int descriptor, const struct sockaddr *address, socklen_t size)
{
    int result = NEXT(connect)(descriptor, address, size);

    if (result == 0 || errno == EINPROGRESS)
        kymo_set_role(descriptor, KYMO_CONNECTION);
    return result;
}

INTERPOSE(int, listen, int descriptor, int backlog)
{
    int result = NEXT(listen)(descriptor, backlog);

    if (result == 0)
        kymo_set_role(descriptor, KYMO_LISTENER);
    return result;
}

static int note_accepted(int listener, int connection)
{
    if (connection < 0)
        return connection;
    kymo_set_role(listener, KYMO_LISTENER);
    kymo_set_role(connection, KYMO_CONNECTION);
    kymo_tell_of(kymo_idle_accept);
    return connection;
}

INTERPOSE(int, accept, int listener, struct sockaddr *address, socklen_t *size)
{
    return note_accepted(listener, NEXT(accept)(listener, address, size));
}

INTERPOSE(int, accept4, int listener, struct sockaddr *address, socklen_t *size, int flags)
{
    return note_accepted(listener, NEXT(accept4)(listener, address, size, flags));
}
