/* A stack for the crash handler, since a thread that overflowed its own has none. */
#ifndef KYMO_PORT_SIGNAL_STACK_H
#define KYMO_PORT_SIGNAL_STACK_H

#include <stdbool.h>

/* Call it before the others, and not in a signal handler. False without memory. */
bool kymo_prepare_signal_stacks(void);

/* Gives the calling thread a signal stack until it ends, unless it has one. Keeps errno. */
void kymo_give_signal_stack(void);

/*
 * Calls `function` on a spare stack, since the thread's own may be nearly full. Only one thread at
 * a time may use it. `caller` is the ucontext_t that the function returns to.
 */
void kymo_call_on_spare_stack(void (*function)(void *argument, const void *caller), void *argument);

#endif
