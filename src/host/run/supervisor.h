/* Runs a command under the agent, and watches its processes until it ends. */
#ifndef KYMO_HOST_SUPERVISOR_H
#define KYMO_HOST_SUPERVISOR_H

#include "host/run/launch.h"
#include "host/sampler/watcher.h"

struct run_plan {
    char *const *arguments;
    uint64_t stall_ns;
    /* A bit for each kymo_event_class. */
    unsigned classes;
    bool keeps_all_events;
    /* The command is to take kymo's own pid. */
    bool is_in_place;
    /* The file to keep current, or NULL. */
    const char *output;
    stall_listener *listener;
    void *context;
};

struct run_outcome {
    struct launch launch;
    /* It was tried, so the launch has a status. */
    bool was_launched;
    /* Something was recorded that kymo could not keep. */
    bool has_failed;
    /* Its descriptor is -1 if nothing was recorded. The caller closes it. */
    struct blob recording;
    /* Where the first process of a container waits for leave to end, or NULL. */
    uint32_t *farewell;
};

/* If it was launched, signals stay held, so that none costs the recording: see release_signals. */
struct run_outcome supervise(const struct run_plan *plan, struct diagnostics *diagnostics);

/* The last step, since a container's end takes this process with it. */
void let_command_end(const struct run_outcome *outcome);

#endif
