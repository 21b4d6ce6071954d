/* A stack for the crash handler, since a thread that overflowed its own has none. */
#ifndef KYMO_PORT_SIGNAL_STACK_H
#define KYMO_PORT_SIGNAL_STACK_H

/* Call it once before the other, and not in a signal handler. */
void kymo_prepare_signal_stacks(void);

/* For the calling thread, until it ends, unless it has one. Keeps errno. */
void kymo_give_signal_stack(void);

#endif
