/* Removing an unfinished output when the command exits or is told to end. */
#ifndef KYMO_HOST_CLEANUP_H
#define KYMO_HOST_CLEANUP_H

#include <stdbool.h>

/* `remove` replaces any before it, and must be safe in a signal handler. */
void clean_up_with(void (*remove)(void));

/* Holds those signals back while the output is between two states. It does not nest. */
void hold_fatal_signals(bool hold);

#endif
