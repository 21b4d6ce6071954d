/* Running the command as if kymo were not in between: its signals, descriptors and exit status. */
#ifndef KYMO_HOST_LAUNCH_H
#define KYMO_HOST_LAUNCH_H

#include "host/base/diagnostics.h"

#include <signal.h>
#include <sys/types.h>

struct launch {
    pid_t pid;
    /* Can be read when a signal has come, as when the command ends. */
    int signals;
    bool has_ended;
    /* As from wait. */
    int status;
    /* A signal that asked both to stop, which kymo obeys only if the command does. */
    int stop_signal;
    sigset_t mask_before;
};

/* So that no file of kymo's becomes a standard stream that was closed. The command finds it closed.
 */
void hold_standard_streams(void);

/*
 * `settings` are NAME=VALUE, up to a NULL. If it cannot be run this gives an error, and a status as
 * a shell would. Standard input and output are then the command's alone.
 */
bool launch_command(struct launch *launch, char *const *arguments, char *const *settings,
                    struct diagnostics *diagnostics);

/* Says whether a process is the command or one of its descendants. */
typedef bool family_test(void *context, pid_t pid);

/* Passes on the signals that have come, and notices the command's end. Never waits. */
void tend_command(struct launch *launch, family_test *is_family, void *context);

/* Lets signals through again, but for those that are pending, which were meant for the command. */
void release_signals(struct launch *launch);

/* Ends this process by the signal that ended the command, if one did. Gives its status otherwise.
 */
int end_as_command_did(const struct launch *launch);

#endif
