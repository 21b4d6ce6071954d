/* Writing to standard error from a dying program, whatever state that is in. For one thread. */
#ifndef KYMO_PORT_CONSOLE_H
#define KYMO_PORT_CONSOLE_H

#include <stdbool.h>
#include <stddef.h>

/* Notes what standard error is now. It is also called as the library is loaded. */
void kymo_remember_console(void);

/* False if standard error is closed, or its number seems to belong to a data file now. */
bool kymo_has_console(void);

/* False in the same cases. */
bool kymo_open_console(void);

/* A kymo_write_function. It gives up on a reader that takes nothing, or far too little. */
int kymo_write_console(void *unused, const char *line, size_t size);

void kymo_close_console(void);

#endif
