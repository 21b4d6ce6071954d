/* Naming the fiber whose stack overflowed, before the program dies of it. */
#ifndef KYMO_FIBER_OVERFLOW_H
#define KYMO_FIBER_OVERFLOW_H

/* Installs a handler for SIGSEGV, which passes every signal on to the previous handler. */
void kymo_watch_overflows(void);

/* Gives the calling thread a stack for that handler. Returns what to remove, which may be NULL. */
void *kymo_add_overflow_stack(void);
void kymo_remove_overflow_stack(void *stack);

#endif
