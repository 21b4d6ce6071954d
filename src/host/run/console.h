/* A standard error that never holds its writer up. A thread writes what is printed, as it can. */
#ifndef KYMO_HOST_CONSOLE_H
#define KYMO_HOST_CONSOLE_H

#include <stdbool.h>

/* Replaces `stderr`. Call it with all signals blocked. If it cannot, that stays as it is. */
void console_open(void);

/* So much is waiting that what can be left out should be. */
bool console_is_behind(void);

/* Waits until all is written. If the reader takes nothing for a second, a child gets the rest. */
void console_close(void);

#endif
