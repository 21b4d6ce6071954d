/* The second pass: all processors' events, merged in time order. */
#ifndef KYMO_HOST_REPLAY_H
#define KYMO_HOST_REPLAY_H

#include "host/decode/recording.h"

#define REPLAY_EVENTS 1024u

/* With `quiet`, nothing is said about repairs; errors always go to `diagnostics`. */
struct replay *replay_open(const struct recording *recording, bool quiet,
                           struct diagnostics *diagnostics);

/*
 * Points `events` at up to REPLAY_EVENTS more, until the next call, and returns how many there are:
 * 0 at the end. Ties in time sort by processor, then by stream order.
 */
size_t replay_next(struct replay *replay, const struct event **events);

void replay_close(struct replay *replay);

#endif
