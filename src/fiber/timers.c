#include "fiber/timers.h"

#include <kymo/fiber_sync.h>

/*
 * Merges two heaps, either of which may be NULL. Returns the root, whose own links are unchanged.
 */
static struct timer *meld(struct timer *a, struct timer *b)
{
    if (a == NULL || b == NULL)
        return a != NULL ? a : b;

    struct timer *parent = b->deadline < a->deadline ? b : a;
    struct timer *child = parent == a ? b : a;

    child->next = parent->child;
    if (child->next != NULL)
        child->next->previous = child;
    child->previous = parent;
    parent->child = child;
    return parent;
}

/*
 * Merges in pairs from the left, and then the pairs from the right, which keeps the heap shallow.
 */
static struct timer *meld_siblings(struct timer *first)
{
    struct timer *pairs = NULL;
    struct timer *whole = NULL;

    while (first != NULL) {
        struct timer *second = first->next;
        struct timer *rest = second != NULL ? second->next : NULL;
        struct timer *pair = meld(first, second);

        pair->next = pairs;
        pairs = pair;
        first = rest;
    }
    while (pairs != NULL) {
        struct timer *rest = pairs->next;

        whole = meld(whole, pairs);
        pairs = rest;
    }
    return whole;
}

static void set_root(struct timer **root, struct timer *timer)
{
    *root = timer;
    if (timer != NULL) {
        timer->previous = timer;
        timer->next = NULL;
    }
}

void kymo_add_timer(struct timer **root, struct timer *timer)
{
    timer->child = NULL;
    set_root(root, meld(*root, timer));
}

void kymo_remove_timer(struct timer **root, struct timer *timer)
{
    struct timer *rest = NULL;

    if (timer != *root) {
        *(timer->previous->child == timer ? &timer->previous->child : &timer->previous->next) =
            timer->next;
        if (timer->next != NULL)
            timer->next->previous = timer->previous;
        rest = *root;
    }
    set_root(root, meld(rest, meld_siblings(timer->child)));
    timer->previous = NULL;
}

uint64_t kymo_deadline_in(uint64_t ns)
{
    uint64_t now = monotonic_ns();

    return ns < KYMO_NO_DEADLINE - now ? now + ns : KYMO_NO_DEADLINE;
}
