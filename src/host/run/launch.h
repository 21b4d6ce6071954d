/* Launches the command as if kymo were not there, forwards its signals, and shares its stderr. */
#ifndef KYMO_HOST_RUN_LAUNCH_H
#define KYMO_HOST_RUN_LAUNCH_H

#include "host/util/diagnostics.h"

#include <signal.h>
#include <sys/types.h>

struct launch {
    pid_t pid;
    /* The command took kymo's own pid, and this process runs beside it. */
    bool is_beside;
    /* The command's wait status, once it has ended. */
    int status;
    sigset_t mask_before;
    /* A child waits for the first pipe to close, and writes errno to the second if exec fails. */
    int start_pipe;
    int error_pipe;
};

/*
 * Opens /dev/null in place of any closed standard stream, so that no file of kymo's gets its
 * number. The command still finds the stream closed.
 */
void hold_standard_streams(void);

/* True if whatever started kymo tracks it by its pid, as a service manager or a container does. */
bool is_under_supervisor(void);

/* Changes the environment in the process that is about to exec the command. */
typedef void environment_setter(void *context, pid_t watcher);

/*
 * Each launch_ function blocks all signals, and leaves standard input and output to the command. If
 * the command cannot be run, it leaves an error and sets the status that a shell would give.
 */

/* Forks a child, which waits for release_child before it execs the command. */
bool launch_child(struct launch *launch, char *const *arguments, environment_setter *set_up,
                  void *context, struct diagnostics *diagnostics);
bool release_child(struct launch *launch, const char *name, struct diagnostics *diagnostics);

/* Execs the command in this process. Returns true in a new process, which is to watch it. */
bool launch_in_place(struct launch *launch, char *const *arguments, environment_setter *set_up,
                     void *context, struct diagnostics *diagnostics);

/* Execs the command in this process, with no agent. Returns only if that fails. */
void launch_alone(struct launch *launch, char *const *arguments, struct diagnostics *diagnostics);

/* Unblocks signals. Pending ones are discarded, since they were meant for the command. */
void release_signals(const struct launch *launch);

/* Takes the default action of a signal that is blocked. */
void take_default_action(int number);

/* If a signal ended the command, ends this process by the same one. Else returns its exit code. */
int end_as_command_did(const struct launch *launch);

/*
 * Starts a thread that forwards signals to `command`, which is a child. All signals must be
 * blocked. `witness` is the path of signal-witness. Returns NULL on an error.
 */
struct forwarder *forwarder_open(pid_t command, char *const *arguments, const char *witness,
                                 struct diagnostics *diagnostics);

/* Returns a descriptor that becomes readable when the command has ended. */
int forwarder_descriptor(const struct forwarder *forwarder);

/* Waits for the command to end, and returns its wait status. */
int forwarder_close(struct forwarder *forwarder);

/* Replaces `stderr` with a queue that never blocks, if a thread can start. Block signals first. */
void console_open(void);

/* True if so much is queued that optional output should be dropped. */
bool console_is_behind(void);

/* Waits until all is written. If the reader stalls for a second, a child writes the rest. */
void console_close(void);

#endif
