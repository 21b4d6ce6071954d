/* A standard error that never blocks: lines are queued, and a thread writes them. */
#ifndef KYMO_HOST_RUN_CONSOLE_H
#define KYMO_HOST_RUN_CONSOLE_H

#include <stdbool.h>

/* Replaces `stderr`, unless no thread can be started. All signals must be blocked. */
void console_open(void);

/* True if so much is queued that optional output should be dropped. */
bool console_is_behind(void);

/* Waits until all is written. If the reader stalls for a second, a child writes the rest. */
void console_close(void);

#endif
