#include "host/decode/read_ahead.h"

#include "host/decode/window_orders.h"
#include "host/util/relay.h"

#include <stdlib.h>

struct batch {
    size_t count;
    struct event events[BATCH_EVENTS];
};

struct read_ahead {
    struct replay *replay;
    /* Its own, as the reader has the other meanwhile. */
    struct diagnostics diagnostics;
    struct relay relay;
    struct window_orders orders;
    struct batch batches[RELAY_SLOTS];
};

static size_t fill(struct read_ahead *ahead, struct batch *batch)
{
    return batch->count = replay_next(ahead->replay, batch->events, BATCH_EVENTS);
}

static void *run_helper(void *argument)
{
    struct read_ahead *ahead = argument;
    size_t slot;

    replay_order_windows(ahead->replay, &ahead->orders);
    while (relay_next_empty(&ahead->relay, &slot) && fill(ahead, &ahead->batches[slot]) != 0)
        relay_filled(&ahead->relay);
    relay_close(&ahead->relay);
    return NULL;
}

bool replay_events(const struct recording *recording, enum replay_order order, batch_sink *sink,
                   void *context, struct diagnostics *diagnostics)
{
    struct read_ahead *ahead = allocate(1, sizeof *ahead);
    struct batch *batches = ahead->batches;
    bool goes_on = true;

    ahead->replay = replay_open(recording, order, &ahead->diagnostics);
    if (recording->events > BATCH_EVENTS && relay_start(&ahead->relay, run_helper, ahead)) {
        for (size_t slot; goes_on && relay_next_full(&ahead->relay, &slot);
             relay_emptied(&ahead->relay)) {
            goes_on = sink(context, batches[slot].events, batches[slot].count);
            fill_ordered_windows(&ahead->orders, &recording->source, &ahead->relay);
        }
        relay_finish(&ahead->relay);
    } else {
        while (goes_on && fill(ahead, &batches[0]) != 0)
            goes_on = sink(context, batches[0].events, batches[0].count);
    }
    replay_close(ahead->replay);
    window_orders_free(&ahead->orders);
    diagnostics_take(diagnostics, &ahead->diagnostics);
    diagnostics_free(&ahead->diagnostics);
    free(ahead);
    return goes_on && diagnostics->error == NULL;
}
