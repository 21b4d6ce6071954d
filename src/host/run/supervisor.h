/* Runs a command under the agent, and watches its processes until it ends. */
#ifndef KYMO_HOST_SUPERVISOR_H
#define KYMO_HOST_SUPERVISOR_H

#include "host/run/launch.h"
#include "host/watcher/watcher.h"

struct run_plan {
    char *const *arguments;
    struct watcher_options watching;
    /* A bit for each kymo_event_class. */
    unsigned classes;
    bool keeps_all_events;
    stall_listener *listener;
    void *context;
};

struct run_outcome {
    struct launch launch;
    /* It was tried, so the launch has a status. */
    bool was_launched;
    bool had_agent;
    /* Something was recorded that kymo could not keep. */
    bool has_failed;
    /* Its descriptor is -1 if nothing was recorded. The caller closes it. */
    struct blob recording;
};

/* If it was launched, signals stay held, so that none costs the recording: see release_signals. */
struct run_outcome supervise(const struct run_plan *plan, struct diagnostics *diagnostics);

#endif
