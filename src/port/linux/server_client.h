/* One connection, with its own cursor and buffer. No call waits. */
#ifndef KYMO_PORT_SERVER_CLIENT_H
#define KYMO_PORT_SERVER_CLIENT_H

#include "format/region_stream.h"

#define KYMO_CLIENT_BUFFER (128u << 10)

struct kymo_client {
    int socket;
    /* When the client last took any of its pending bytes, or zero if none are pending. */
    uint64_t blocked_since_ns;
    /* The latest fetch filled much of the buffer, so there may be more at once. */
    bool is_behind;
    /* The client will send no more: it has either gone or shut down its writing half. */
    bool has_hung_up;
    bool needs_probe;
    /* For the end of the stream: the bytes of events since it began, and whether those are done. */
    uint64_t last_bytes;
    bool is_drained;
    /* The client was stuck before the end, so it gets only what the kernel takes at once. */
    bool has_no_grace;
    size_t sent;
    size_t filled;
    uint8_t buffer[KYMO_CLIENT_BUFFER];
    uint64_t cursor[];
};

/* Takes over the socket. NULL, with the socket closed, without memory or a recording. */
struct kymo_client *kymo_client_open(int socket);

/* What the kernel has taken is still delivered, unless `resets`. */
void kymo_client_close(struct kymo_client *client, bool resets);

/*
 * Sends what waits, or else up to a buffer of what is new. With `totals`, a copy of the region, the
 * stream draws to its end. Returns the bytes fetched, or -1 when the client is done with or gone.
 */
ptrdiff_t kymo_client_serve(struct kymo_client *client, const struct kymo_region_view *totals,
                            uint64_t now_ns);

/* Lets the kernel take as much as it will, to deliver when the server is gone. */
void kymo_client_lift_limit(const struct kymo_client *client);

#endif
