/*
 * A bounded queue between a producer thread and a consumer thread. It passes only the numbers of
 * slots, whose contents belong to its user.
 */
#ifndef KYMO_HOST_UTIL_RELAY_H
#define KYMO_HOST_UTIL_RELAY_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

#define RELAY_SLOTS 12u

struct relay {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    size_t filled;
    size_t emptied;
    bool is_closed;
};

/* Starts `helper` as producer or consumer. Fails on one processor, or without a thread. */
bool relay_start(struct relay *relay, void *(*helper)(void *), void *argument);

/* For the producer: waits for an empty slot. False once the relay is closed. */
bool relay_next_empty(struct relay *relay, size_t *slot);
void relay_filled(struct relay *relay);

/* For the consumer: waits for a full slot. False once the relay is closed and none is left. */
bool relay_next_full(struct relay *relay, size_t *slot);
void relay_emptied(struct relay *relay);

/* True if fewer than half of the slots are full, so the consumer has time to spare. */
bool relay_runs_low(struct relay *relay);

/* Either thread may close it. */
void relay_close(struct relay *relay);

/* Closes the relay, and waits for the helper to end. */
void relay_finish(struct relay *relay);

#endif
