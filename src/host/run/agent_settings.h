/* What the command finds out once, and passes to every agent in KYMO_RUN. */
#ifndef KYMO_HOST_AGENT_SETTINGS_H
#define KYMO_HOST_AGENT_SETTINGS_H

#include "host/run/registration.h"

struct agent_settings {
    const struct registry *registry;
    /* For LD_PRELOAD, or NULL to leave that as it is. */
    const char *preloads;
    /* By enum kymo_run_setting. */
    uint64_t numbers[KYMO_RUN_SETTINGS];
};

/* False if a seccomp filter around kymo would kill it or the agent. */
bool can_watch_under_filters(void);

/* Sets the numbers that are the machine's. */
void measure_machine(struct agent_settings *settings);

/* An environment_maker. */
void put_agent_settings(void *context, pid_t watcher);

#endif
