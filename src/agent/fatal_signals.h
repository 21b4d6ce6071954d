/*
 * The agent's crash handler replaces a signal's default action, without the program seeing it.
 * sigaction still reports SIG_DFL, and a handler of the program's that ends by restoring SIG_DFL
 * still leaves a stack.
 */
#ifndef KYMO_AGENT_FATAL_SIGNALS_H
#define KYMO_AGENT_FATAL_SIGNALS_H

#include <signal.h>

/* The constructor calls this, to take over each fatal signal that has its default action. */
void kymo_install_crash_handlers(void);

/* The handler. The kernel puts the default action back as it calls it. */
void kymo_on_fatal_signal(int number, siginfo_t *details, void *context);

/* The handler calls this if it lets the process live. */
void kymo_reinstall_crash_handler(int number);

/* The handler calls this if the kernel did not, and so has not restored the default action. */
void kymo_restore_default(int number);

#endif
