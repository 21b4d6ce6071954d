/* The fibers: one that accepts, and one for each connection. */
#ifndef FILE_SERVER_CONNECTIONS_H
#define FILE_SERVER_CONNECTIONS_H

#include <stdint.h>

struct site {
    int listener;
    int folder;
    /* Connections take turns among this many groups, each of which is a thread. */
    unsigned groups;
    /* How long a client may take over a whole request, or over each piece of a reply. */
    uint64_t patience_ns;
};

/* Serves until kymo_fiber_shutdown, which closes the listener. As kymo_spawn. */
int start_serving(const struct site *served);

#endif
