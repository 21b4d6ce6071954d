/* What run and attach share: the live lines, the log, and the report at the end. */
#ifndef KYMO_CLI_WATCHING_H
#define KYMO_CLI_WATCHING_H

#include "cli/command.h"
#include "host/run/supervisor.h"

/* Attaches to `pid`, or for 0 runs the command. */
enum exit_status watch_and_report(struct session *session, const struct options *options, pid_t pid,
                                  struct run_outcome *outcome);

#endif
