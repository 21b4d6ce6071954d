/*
 * What the rest of the port asks of the record server.
 *
 * Each client has its own cursor. It gets the names, what the rings still hold, and then what is
 * new. One that falls a ring behind is told in the stream how many items it lost. Neither the
 * program nor another client waits for it. An event is delayed by 50 ns for each item that a ring
 * holds, from 2 to 20 ms, and by an eighth of that under load.
 *
 * kymo_server_stop, kymo_stop and exit free the port, and end each stream with the last events and
 * the totals. They wait up to a second for clients that are behind, and not for one that was stuck
 * already. A stream that ends another way has no totals, so its report comes from its events.
 *
 * The thread is named kymo-server, blocks every signal, and does not wake while there is no client.
 * It has a table of descriptors of its own. So the program may close and reuse every number,
 * clients take none of its descriptors, and children inherit no socket. The sockets are listed in
 * /proc/PID/task/TID/fd, where ss -p does not look.
 *
 * A process whose own threads have all called pthread_exit still exits, if /proc is mounted. For
 * that, once the thread that started the server ends, a thread named kymo-exit looks four times a
 * second.
 *
 * - fork: Has no server, and may start its own.
 * - daemon: Likewise, and the parent's server ends with the parent. Call kymo_start only after
 *   daemon, or kymo_server_start(getenv("KYMO_LISTEN")) in the child, which waits up to 2 s for its
 *   parent's port.
 * - fork and exec: Inherits KYMO_LISTEN, so its own kymo_start finds the port in use and fails. Use
 *   port 0, or unsetenv("KYMO_LISTEN") after kymo_start.
 *
 * kymo cannot move the server to a daemon by itself: a child's first hook may be in a signal
 * handler or inside malloc, where no thread can be made. kymo save pid:N --follow needs no server.
 */
#ifndef KYMO_PORT_SERVER_H
#define KYMO_PORT_SERVER_H

#include "format/note.h"

#include <sys/types.h>

/* The last step of kymo_start. If KYMO_LISTEN cannot be served, it stops the recording. */
int kymo_serve_as_environment_says(void);

/* kymo_server_stop, with what to tell the clients. Safe anywhere but under the port's lock. */
void kymo_end_server(enum kymo_ending ending);

/* For a child that was just forked. */
void kymo_forget_server(void);

/* Zero if this process has no server. */
pid_t kymo_server_thread(void);

#endif
