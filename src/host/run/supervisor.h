/*
 * Runs a command under the agent, and watches its processes until it ends.
 *
 * - Main, in supervisor.c: Admits processes, polls their regions, and makes checkpoints. All idle
 *   regions share one wake-up.
 * - signal_forwarder.c: Passes signals on. It shares nothing with the others, so they cannot hold
 *   it up.
 * - console.c, checkpoints.c: Each does the writes that may block: to standard error, and to the
 *   file of -o.
 * - sampler/samples.c: Names frames, which can take seconds for a large program.
 */
#ifndef KYMO_HOST_RUN_SUPERVISOR_H
#define KYMO_HOST_RUN_SUPERVISOR_H

#include "host/run/launch.h"
#include "host/sampler/watcher.h"

struct run_plan {
    char *const *arguments;
    uint64_t stall_ns;
    /* A bit for each kymo_event_class. */
    unsigned classes;
    bool keeps_all_events;
    bool no_stop;
    /* How long to stay attached, or 0 for no limit. */
    uint64_t duration_ns;
    /* The command replaces kymo in its process, and so keeps its pid. */
    bool is_in_place;
    /* The file to keep current, or NULL. */
    const char *output;
    stall_listener *listener;
    void *context;
};

struct run_outcome {
    struct launch launch;
    /* The launch was attempted, so `launch` has a status. */
    bool was_launched;
    /* Something was recorded that kymo could not keep. */
    bool has_failed;
    /* The descriptor is -1 if nothing was recorded. The caller closes it. */
    struct blob recording;
    /* The word on which a container's first process waits for permission to exit, or NULL. */
    uint32_t *exit_handshake;
};

/* After a launch, signals stay blocked until release_signals, so that the recording is saved. */
struct run_outcome supervise(const struct run_plan *plan, struct diagnostics *diagnostics);

/* The same for a process that is already running, until it ends or a signal ends the watching. */
struct run_outcome attach(pid_t pid, const struct run_plan *plan, struct diagnostics *diagnostics);

/* Call this last, since the end of a container also kills this process. */
void let_command_end(const struct run_outcome *outcome);

#endif
