/*
 * The port that the agent of kymo run records through, and all that the agent uses besides the
 * public API. It shows no structure of the core, and none of it is exported.
 *
 * A sandbox may kill for any system call. So only kymo_start_for_agent makes any, and nothing here
 * waits for another thread without a limit.
 */
#ifndef KYMO_PORT_AGENT_H
#define KYMO_PORT_AGENT_H

#include "format/handover.h"
#include "threads.h"

#include <kymo/kymo.h>

#include <signal.h>

/* False if the process is not under kymo run, or cannot share memory with it. */
bool kymo_start_for_agent(const struct kymo_config *settings);

/* False under a seccomp filter. A constructor may then make only calls that the loader has made. */
bool kymo_may_call_kernel(void);

/* Notes that the program has installed a seccomp filter. */
void kymo_note_filter(void);

/* The handlers of a fork: in the parent before it, and in the child. */
void kymo_before_fork(void);
void kymo_start_in_child(void);

bool kymo_is_recording(void);

/* As kymo_is_recording, but a child that found no slot at its fork first tries for a freed one. */
bool kymo_can_record(void);

/*
 * Stops for good, in later forks too, as when the program disables the cycle counter. The report
 * says so.
 */
void kymo_stop_recording(void);

/* Also unmaps the recording. Call it only while recording, in a process with one thread. */
void kymo_release_slot(void);

/* Follows a new RLIMIT_AS. If the pid is 0 or this process's, the pool shrinks to suit `bytes`. */
void kymo_limit_address_space(pid_t pid, uint64_t bytes);

/*
 * Names are opened under this lock. False if another thread holds it; with `spins` it first waits a
 * moment.
 */
bool kymo_try_lock_names(bool spins);
void kymo_unlock_names(void);

/* A thread calls this while recording, before any call of idle/port.h. */
void kymo_register_agent_thread(void);

/* Makes the report warn of a loop that could not be followed. */
void kymo_count_missing_executor(void);

/*
 * The first enables a class's block of sums. The second returns it, or NULL while nothing is
 * recorded. A forked child has its own.
 */
void kymo_share_sums(enum kymo_event_class event_class);
void *kymo_sums_of(enum kymo_event_class event_class);

/* For the handler of a signal that is about to kill the process. */
void kymo_record_crash(const siginfo_t *details, const void *context);

void kymo_record_exit_code(int code);

/* Marks the recording as ended cleanly, once the program's destructors have run. */
void kymo_record_clean_end(void);

/*
 * In a container's first process, whose end kills the watcher, this waits briefly for the watcher
 * to save the recording.
 */
void kymo_let_watcher_finish(void);

#endif
