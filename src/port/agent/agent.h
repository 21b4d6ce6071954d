/*
 * The port that the agent of kymo run records through, and all that the agent uses besides the
 * public API. It shows no structure of the core, and none of it is exported.
 *
 * A sandbox may kill for any system call. So only kymo_start_for_agent makes any, and nothing here
 * waits for another thread without a limit.
 */
#ifndef KYMO_PORT_AGENT_H
#define KYMO_PORT_AGENT_H

#include "threads.h"
#include "turns.h"

#include <kymo/kymo.h>

#include <signal.h>

/* False if the process is not under kymo run, or cannot share memory with it. */
bool kymo_start_for_agent(const struct kymo_config *settings);

/* False under a filter. A constructor may then make only the calls that the loader has made. */
bool kymo_may_call_kernel(void);

/* The program has installed a seccomp filter. */
void kymo_note_filter(void);

/* The handlers of a fork: in the parent before it, and in the child. */
void kymo_before_fork(void);
void kymo_start_in_child(void);

bool kymo_is_recording(void);

/* As that, but a child that found no slot at its fork takes one if any has been freed since. */
bool kymo_can_record(void);

/* For good, also in later forks, as when the program has lost the counter. The report says so. */
void kymo_stop_recording(void);

/* As that, and it unmaps the recording. Only while recording, and with no other thread. */
void kymo_give_up_slot(void);

/* If the pid is 0 or this process's, the pool gives back what does not fit in so many bytes. */
void kymo_limit_address_space(pid_t pid, uint64_t bytes);

/* Names are opened under this lock. False if another thread kept it; `spins` waits a moment. */
bool kymo_try_lock_names(bool spins);
void kymo_unlock_names(void);

/* Before a thread's turns, while recording. */
void kymo_join_recording(void);

/* For the report to warn of a loop that could not be followed. */
void kymo_count_missing_executor(void);

/* A class's block of sums, or NULL while nothing is recorded. A forked child has its own. */
void kymo_share_sums(enum kymo_event_class event_class);
void *kymo_sums_of(enum kymo_event_class event_class);

/* For the handler of a signal that is about to kill the process. */
void kymo_record_crash(const siginfo_t *details, const void *context);

void kymo_record_exit_code(int code);

/* The program's destructors have run. */
void kymo_record_clean_end(void);

/* The end of a container's first process kills the watcher, so that one gives it a moment. */
void kymo_let_watcher_finish(void);

#endif
