/* The second pass: all processors' events, merged. */
#ifndef KYMO_HOST_REPLAY_H
#define KYMO_HOST_REPLAY_H

#include "host/decode/recording.h"

enum replay_order {
    /* Ties in time sort by processor, then by stream order. */
    IN_TIME_ORDER,
    /*
     * Each processor's events are in order, and none passes an event that concerns other
     * processors too. The rest come in long runs, which is several times as fast to analyse.
     */
    IN_CAUSAL_ORDER,
    /* The same, without the events that no figure depends on. */
    FOR_FIGURES_ONLY
};

struct replay *replay_open(const struct recording *recording, enum replay_order order,
                           struct diagnostics *diagnostics);

/* Lets another thread help with the reading. */
void replay_order_windows(struct replay *replay, struct window_orders *orders);

/* Gives up to `room` more events, and returns how many: 0 at the end. */
size_t replay_next(struct replay *replay, struct event *events, size_t room);

void replay_close(struct replay *replay);

#endif
