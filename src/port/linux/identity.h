/* Who this process is, so that a reader never takes another for it. */
#ifndef KYMO_PORT_IDENTITY_H
#define KYMO_PORT_IDENTITY_H

#include "format/region.h"

/* What /proc does not tell stays zero. Under the port's lock; safe in a signal handler. */
void kymo_describe_process(struct kymo_process_identity *process);

#endif
