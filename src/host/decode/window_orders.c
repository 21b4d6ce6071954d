#include "host/decode/window_orders.h"

#include <stdlib.h>

/* An order that is this many takes old was a wrong guess. */
#define STALE_TAKES (4 * (uint64_t)WINDOW_ORDERS)
#define ORDERS_A_TAKE 2u

enum order_state {
    ORDER_FREE,
    ORDER_WANTED,
    ORDER_READING,
    ORDER_READY
};

/* Each change of state is the partner of the next, by the other thread. */
static bool move_order(struct window_order *order, unsigned from, unsigned to)
{
    return __atomic_compare_exchange_n(&order->state, &from, to, false, __ATOMIC_ACQ_REL,
                                       __ATOMIC_RELAXED);
}

static unsigned state_of(const struct window_order *order)
{
    return __atomic_load_n(&order->state, __ATOMIC_RELAXED);
}

static struct window_order *find_order(struct window_orders *orders, uint64_t start)
{
    for (struct window_order *order = orders->list; order != orders->list + WINDOW_ORDERS;
         order++) {
        if (state_of(order) != ORDER_FREE && order->window.start == start)
            return order;
    }
    return NULL;
}

static void order_next(struct window_orders *orders, uint64_t start)
{
    unsigned placed = 0;

    for (struct window_order *order = orders->list; order != orders->list + WINDOW_ORDERS;
         order++) {
        if (order->placed_at + STALE_TAKES < orders->takes &&
            !move_order(order, ORDER_READY, ORDER_FREE))
            move_order(order, ORDER_WANTED, ORDER_FREE);
        if (state_of(order) != ORDER_FREE || placed++ >= ORDERS_A_TAKE)
            continue;
        do
            start += WINDOW_SIZE;
        while (find_order(orders, start) != NULL);
        order->window.start = start;
        order->placed_at = orders->takes;
        move_order(order, ORDER_FREE, ORDER_WANTED);
    }
}

bool take_ordered_window(struct window_orders *orders, struct file_window *window, uint64_t start)
{
    struct window_order *order = find_order(orders, start);
    bool is_ready = order != NULL && !move_order(order, ORDER_WANTED, ORDER_FREE) &&
                    move_order(order, ORDER_READY, ORDER_FREE) && order->window.size != 0;

    if (is_ready) {
        struct file_window old = *window;

        *window = order->window;
        order->window = old;
    }
    orders->takes++;
    order_next(orders, start);
    return is_ready;
}

void fill_ordered_windows(struct window_orders *orders, const struct source *source,
                          struct relay *relay)
{
    for (struct window_order *order = orders->list; order != orders->list + WINDOW_ORDERS;
         order++) {
        if (state_of(order) == ORDER_WANTED && relay_runs_low(relay) &&
            move_order(order, ORDER_WANTED, ORDER_READING)) {
            read_window(source, &order->window);
            move_order(order, ORDER_READING, ORDER_READY);
        }
    }
}

void window_orders_free(struct window_orders *orders)
{
    for (size_t i = 0; i < WINDOW_ORDERS; i++)
        free(orders->list[i].window.bytes);
}
