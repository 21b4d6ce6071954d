/*
 * Hands a new thread what it is to run. The table is static, since a free in the new thread would
 * cost it an arena of the heap. Each library that includes this has a table of its own.
 */
#ifndef KYMO_AGENT_LAUNCHES_H
#define KYMO_AGENT_LAUNCHES_H

#include "format/shared_memory.h"

#include <stddef.h>

/* The most threads that can be created and not yet running. Further ones start as they are. */
#define LAUNCHES 2048u

struct launch {
    bool is_taken;
    void (*body)(void);
    void *argument;
    /* What the creator knows of where the thread comes from. */
    uint64_t origin;
};

/* Returns NULL if no entry is free. */
static inline struct launch *prepare_launch(void (*body)(void), void *argument, uint64_t origin)
{
    static struct launch launches[LAUNCHES];

    for (struct launch *launch = launches; launch != launches + LAUNCHES; launch++) {
        /* Partner: take_launch. */
        if (__atomic_exchange_n(&launch->is_taken, true, __ATOMIC_ACQUIRE))
            continue;
        launch->body = body;
        launch->argument = argument;
        launch->origin = origin;
        return launch;
    }
    return NULL;
}

/* Frees the entry, and returns what it held. */
static inline struct launch take_launch(struct launch *launch)
{
    struct launch copy = {false, launch->body, launch->argument, launch->origin};

    kymo_store_release(&launch->is_taken, false);
    return copy;
}

#endif
