/*
 * Lands an interrupt at each instruction of each hook. The clock moves only when a script or the
 * handler says so, which makes every total exact wherever the interrupt lands.
 */
#ifndef SWEEP_H
#define SWEEP_H

#include <kymo/kymo.h>

/* The user events. */
#define SWEEP_STEP KYMO_USER(0)
#define SWEEP_LANDED KYMO_USER(1)
#define SWEEP_IN_HANDLER KYMO_USER(2)
#define SWEEP_IN_SCRIPT KYMO_USER(3)
#define SWEEP_PAIRED KYMO_USER(4)

/* Each is a task, its node, and an executor of its own. */
enum tier {
    OUTER,
    MIDDLE,
    INNER,
    TIERS
};

extern kymo_executor *executors[TIERS];

#define TASK(tier) ((uintptr_t)(tier) + 1)

/* These move the clock, and note whom the time belongs to. Ticks come in eights. */
void rest(uint32_t ticks);
void work(enum tier tier, uint32_t ticks);
void serve_interrupt(uint32_t ticks);

/* Counts the events that scripts record. */
uintptr_t next_number(void);

void before_step(const char *name);
void after_step(void);

/* A call to sweep. The interrupt comes before the script goes on. */
#define STEP(name, call) (before_step(name), call, after_step())

/* Each begins and ends with every executor idle. The list ends with NULL. */
extern void (*const scripts[])(void);

#endif
