/* What the library asks the kernel about its process and threads. The agent may not ask. */
#ifndef KYMO_PORT_IDENTITY_H
#define KYMO_PORT_IDENTITY_H

#include "format/region.h"

/*
 * With this, a reader never takes another process for this one. What /proc does not tell stays
 * zero. Under the port's lock; safe in a signal handler.
 */
void kymo_describe_process(struct kymo_process_identity *process);

/* Call it with the catalog locked. It adds a note only at first, and if the clock was stepped. */
void kymo_note_wall_clock(void);

#endif
