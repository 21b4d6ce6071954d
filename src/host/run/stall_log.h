/*
 * The file of --log, which has a line of JSON for each stall. A thread writes it, so that a full
 * pipe or a slow disk holds nothing up.
 */
#ifndef KYMO_HOST_RUN_STALL_LOG_H
#define KYMO_HOST_RUN_STALL_LOG_H

#include "host/sampler/watcher.h"

/* "-" is standard output. Returns NULL on an error. The process may fork before the first line. */
struct stall_log *stall_log_open(const char *path, struct diagnostics *diagnostics);

/* These two accept a NULL log. All signals must be blocked for the first. */
void stall_log_add(struct stall_log *log, const struct stall *stall,
                   const struct stall_owner *owner);

/* Waits briefly for the lines that are queued, and warns of any that no line has counted. */
void stall_log_close(struct stall_log *log, struct diagnostics *diagnostics);

#endif
