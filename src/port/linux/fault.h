/* Questions about a signal's details, which never fault themselves. They may change errno. */
#ifndef KYMO_PORT_FAULT_H
#define KYMO_PORT_FAULT_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

bool kymo_is_readable(uintptr_t address);

/*
 * These check a handler's arguments, which are garbage if another handler passed on only the
 * number.
 */
bool kymo_are_details_of(int number, const siginfo_t *details);
bool kymo_is_context_of(const siginfo_t *details, const void *context);

/* Whether the interrupted instruction would raise the signal again. `context` may be NULL. */
bool kymo_fault_recurs(const siginfo_t *details, const void *context);

#endif
