/*
 * Windows that a reader will want soon, for another thread to read while it has nothing else to do.
 * The reader never waits for that thread: what is not ready, it reads itself.
 */
#ifndef KYMO_HOST_WINDOW_ORDERS_H
#define KYMO_HOST_WINDOW_ORDERS_H

#include "host/decode/items.h"
#include "host/util/relay.h"

#define WINDOW_ORDERS 12u

/* Starts as zeros. */
struct window_orders {
    uint64_t takes;
    struct window_order {
        /* Of enum order_state. It says which thread may touch the window's bytes and size. */
        unsigned state;
        uint64_t placed_at;
        struct file_window window;
    } list[WINDOW_ORDERS];
};

/* For the reader: swaps `window` with the one at `start` if that is ready, and orders the next. */
bool take_ordered_window(struct window_orders *orders, struct file_window *window, uint64_t start);

/* For the other thread: reads those that are wanted, while the relay has little for it. */
void fill_ordered_windows(struct window_orders *orders, const struct source *source,
                          struct relay *relay);

void window_orders_free(struct window_orders *orders);

#endif
