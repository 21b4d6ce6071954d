/*
 * The record server: the stream of kymo_fetch over TCP, from a thread of its own. For Linux.
 * KYMO_LISTEN=ADDRESS in the environment has kymo_start start it.
 */
#ifndef KYMO_SERVER_H
#define KYMO_SERVER_H

#include <kymo/api.h>

/*
 * Starts the server. `address` is "IPV4:PORT", "[IPV6]:PORT" or "localhost:PORT", in numbers.
 * "PORT", ":PORT" and NULL (port 1234) mean 127.0.0.1, since anyone who can connect can read the
 * recording. Port 0 picks a free one. Errors: -ENODATA when not recording; -EALREADY if this
 * process has a server; others, such as -EINVAL and -EADDRINUSE, which it explains on standard
 * error. A forked child has no server until it calls this. Safe in any thread, but not in a signal
 * handler or an interrupt.
 */
KYMO_API int kymo_server_start(const char *address);

/* The port, or 0 if this process has no server. Safe anywhere. */
KYMO_API int kymo_server_port(void);

/*
 * Gives clients up to a second to take the last events and the totals, then ends the thread and
 * frees the port. Recording goes on. kymo_stop and exit do this too. Safe anywhere.
 */
KYMO_API void kymo_server_stop(void);

#endif
