/* Taking a live process's events as they come, and its totals at the end. */
#ifndef KYMO_HOST_FOLLOW_H
#define KYMO_HOST_FOLLOW_H

#include "host/source/source.h"
#include "host/source/watch.h"

/* Until it ends, `choice` says so, or a signal comes as for a connection. */
struct blob follow_process(const struct watch *watch, const struct source_choice *choice,
                           struct diagnostics *diagnostics);

#endif
