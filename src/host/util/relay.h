/* Hands numbered slots from one thread to another and back, in order. The slots are the user's. */
#ifndef KYMO_HOST_UTIL_RELAY_H
#define KYMO_HOST_UTIL_RELAY_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

#define RELAY_SLOTS 16u

struct relay {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    size_t filled;
    size_t emptied;
    bool is_closed;
};

/* Starts `helper` as one side. False if there is no second processor or no thread to be had. */
bool relay_start(struct relay *relay, void *(*helper)(void *), void *argument);

/* Waits for a slot to fill. False once the relay is closed. */
bool relay_next_empty(struct relay *relay, size_t *slot);
void relay_filled(struct relay *relay);

/* Waits for a slot to empty. False once the relay is closed and all are empty. */
bool relay_next_full(struct relay *relay, size_t *slot);
void relay_emptied(struct relay *relay);

/* Whether the side that empties is the faster just now. */
bool relay_runs_low(struct relay *relay);

/* For either side. */
void relay_close(struct relay *relay);

/* Closes the relay, and waits for the helper to end. */
void relay_finish(struct relay *relay);

#endif
