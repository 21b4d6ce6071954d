#include "host/util/relay.h"

#include "host/util/threads.h"

#include <sched.h>

bool relay_start(struct relay *relay, void *(*helper)(void *), void *argument)
{
    cpu_set_t processors;

    if (sched_getaffinity(0, sizeof processors, &processors) == 0 && CPU_COUNT(&processors) < 2)
        return false;
    *relay = (struct relay){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    return start_thread(&relay->thread, helper, argument);
}

bool relay_next_empty(struct relay *relay, size_t *slot)
{
    pthread_mutex_lock(&relay->lock);
    while (relay->filled - relay->emptied == RELAY_SLOTS && !relay->is_closed)
        pthread_cond_wait(&relay->changed, &relay->lock);

    bool is_open = !relay->is_closed;

    *slot = relay->filled % RELAY_SLOTS;
    pthread_mutex_unlock(&relay->lock);
    return is_open;
}

bool relay_next_full(struct relay *relay, size_t *slot)
{
    pthread_mutex_lock(&relay->lock);
    while (relay->filled == relay->emptied && !relay->is_closed)
        pthread_cond_wait(&relay->changed, &relay->lock);

    bool has_one = relay->filled != relay->emptied;

    *slot = relay->emptied % RELAY_SLOTS;
    pthread_mutex_unlock(&relay->lock);
    return has_one;
}

/* Waking is slow, so a thread that waits is woken only once half of the slots are ready for it. */
static void advance(struct relay *relay, size_t *count)
{
    pthread_mutex_lock(&relay->lock);
    ++*count;

    bool is_half = relay->filled - relay->emptied == RELAY_SLOTS / 2;

    pthread_mutex_unlock(&relay->lock);
    if (is_half)
        pthread_cond_signal(&relay->changed);
}

void relay_filled(struct relay *relay)
{
    advance(relay, &relay->filled);
}

void relay_emptied(struct relay *relay)
{
    advance(relay, &relay->emptied);
}

bool relay_runs_low(struct relay *relay)
{
    pthread_mutex_lock(&relay->lock);

    bool is_low = relay->filled - relay->emptied < RELAY_SLOTS / 2 && !relay->is_closed;

    pthread_mutex_unlock(&relay->lock);
    return is_low;
}

void relay_close(struct relay *relay)
{
    pthread_mutex_lock(&relay->lock);
    relay->is_closed = true;
    pthread_mutex_unlock(&relay->lock);
    pthread_cond_broadcast(&relay->changed);
}

void relay_finish(struct relay *relay)
{
    relay_close(relay);
    pthread_join(relay->thread, NULL);
}
