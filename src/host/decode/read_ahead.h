/* Runs a replay, on a second processor where there is one, ahead of whatever takes its events. */
#ifndef KYMO_HOST_READ_AHEAD_H
#define KYMO_HOST_READ_AHEAD_H

#include "host/decode/replay.h"

#define BATCH_EVENTS 4096u

/* Takes 1 to BATCH_EVENTS events, implied ones included. False stops the replay. */
typedef bool batch_sink(void *context, const struct event *events, size_t count);

/* False if the sink stopped it, or on an error. */
bool replay_events(const struct recording *recording, enum replay_order order, batch_sink *sink,
                   void *context, struct diagnostics *diagnostics);

#endif
