/*
 * Passes signals on to a command that is kymo's child, from a thread that nothing else can hold up.
 *
 * A signal does not say whether it went to kymo alone, or to the command as well. So two small
 * processes stand by as witnesses: one in kymo's process group, and one outside it, which only a
 * signal to every process reaches. kymo passes on what neither of them got.
 */
#ifndef KYMO_HOST_FORWARDER_H
#define KYMO_HOST_FORWARDER_H

#include "host/util/diagnostics.h"

#include <sys/types.h>

/* For a caller that has all signals blocked. `witness` is that program's path. NULL with an error.
 */
struct forwarder *forwarder_open(pid_t command, char *const *arguments, const char *witness,
                                 struct diagnostics *diagnostics);

/* Can be read once the command has ended. */
int forwarder_descriptor(const struct forwarder *forwarder);

/* Waits for the command's end, and returns its status as from wait. */
int forwarder_close(struct forwarder *forwarder);

#endif
