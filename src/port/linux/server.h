/* What the rest of the port asks of the record server. */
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
