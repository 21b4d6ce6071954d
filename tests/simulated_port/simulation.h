/* What a test controls on the simulated port. */
#ifndef KYMO_TESTS_SIMULATION_H
#define KYMO_TESTS_SIMULATION_H

#include "core/recorder.h"

#define SIMULATED_THREADS 8u

/* A tick is 10 ns, and uptime starts at 1 s. */
#define SIMULATED_FREQUENCY 100000000u

struct simulation {
    uint64_t ticks;
    uint32_t thread;
    /* The id of thread 0. */
    uint32_t first_thread;
    uint32_t ring;
    /* Runs just before the commit that counts this down to zero, as a signal handler would. */
    uint32_t commits_to_interrupt;
    void (*interrupt)(void);
};

extern struct simulation simulation;

/* A small region with two rings. */
struct kymo_capacity simulated_capacity(uint32_t ring_items);

/* Forgets every earlier recorder, and starts a new one. */
void simulation_start(struct kymo_capacity capacity);

extern const struct kymo_freeze_plan simulated_save;

#endif
