/*
 * The agent's crash handler stands in for a signal's default action, unseen. The program finds
 * SIG_DFL there, and a handler of its own that ends by restoring SIG_DFL still leaves a stack.
 */
#ifndef KYMO_AGENT_FATAL_SIGNALS_H
#define KYMO_AGENT_FATAL_SIGNALS_H

#include <signal.h>

/* For the constructor. */
void kymo_stand_in_for_defaults(void);

/* The handler. The kernel puts the default action back as it calls it. */
void kymo_on_fatal_signal(int number, siginfo_t *details, void *context);

/* For a handler that lets the process live. */
void kymo_stand_in_again(int number);

/* For a handler that was called in another way. */
void kymo_restore_default(int number);

#endif
