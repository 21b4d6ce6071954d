/* Running the command as if kymo were not there: its pid, descriptors, signals and exit status. */
#ifndef KYMO_HOST_LAUNCH_H
#define KYMO_HOST_LAUNCH_H

#include "host/util/diagnostics.h"

#include <signal.h>
#include <sys/types.h>

struct launch {
    pid_t pid;
    /* The command has kymo's own pid, and this process lives beside it. */
    bool is_beside;
    /* As from wait, once the command has ended. */
    int status;
    sigset_t mask_before;
    /* For a child: it waits for the first of these to close, and tells of a failure by the other.
     */
    int gate;
    int failures;
};

/* So that no file of kymo's becomes a standard stream that was closed. The command finds it closed.
 */
void hold_standard_streams(void);

/* Whether whoever started kymo will go by its pid, as a service manager or a container does. */
bool is_under_supervisor(void);

/* Changes the environment in the process that is about to become the command. */
typedef void environment_maker(void *context, pid_t watcher);

/*
 * These block all signals, and leave standard input and output to the command. If it cannot be run
 * they give an error, and a status as a shell would.
 */

/* Forks the command, which goes no further until release_child. */
bool launch_child(struct launch *launch, char *const *arguments, environment_maker *make,
                  void *context, struct diagnostics *diagnostics);
bool release_child(struct launch *launch, const char *name, struct diagnostics *diagnostics);

/* This process becomes the command. It returns true in a new one, which is to watch. */
bool launch_in_place(struct launch *launch, char *const *arguments, environment_maker *make,
                     void *context, struct diagnostics *diagnostics);

/* This process becomes the command, with no agent. It returns only if that fails. */
void launch_alone(struct launch *launch, char *const *arguments, struct diagnostics *diagnostics);

/* Lets signals through again, but for those that are pending, which were meant for the command. */
void release_signals(const struct launch *launch);

/* Takes a signal's default action, though it is blocked. */
void take_default_action(int number);

/* Ends this process by the signal that ended the command, if one did. Gives its status otherwise.
 */
int end_as_command_did(const struct launch *launch);

#endif
