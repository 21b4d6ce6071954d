/*
 * Writing a crash out: to the region, the server's clients, a file and standard error.
 *
 * - With no descriptor free, a crash file needs Linux 5.9, and no handler before kymo's.
 * - Standard error is given up after 1 s without progress, and after 20 s in all. Nothing is
 *   written if it is closed, or if its number has since gone to a socket, a close-on-exec
 *   descriptor or a file opened for reading and writing. A crash file that is a pipe is also given
 *   up after 1 s.
 */
#ifndef KYMO_PORT_CRASH_REPORT_H
#define KYMO_PORT_CRASH_REPORT_H

#include "core/recorder.h"

#include <kymo/kymo.h>

#include <signal.h>

/* Under the port's lock. False without memory. */
bool kymo_prepare_crash_report(const struct kymo_recorder *recorder,
                               const struct kymo_config *settings);

/*
 * For one thread at a time, with every signal blocked but SIGSEGV and SIGBUS. `context` may be
 * NULL. `is_final` says that no handler can save the process.
 */
void kymo_report_crash(struct kymo_recorder *recorder, const siginfo_t *details,
                       const void *context, bool is_final);

/* If this thread has faulted in a step of its report, this leaves that step and does not return. */
void kymo_escape_fault(void);

#endif
