/* Keeping the server's thread out of the program's way. */
#ifndef KYMO_PORT_SERVER_THREAD_H
#define KYMO_PORT_SERVER_THREAD_H

#include "format/monotonic.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* From the kernel's headers, which may be too old to have them. */
#define KYMO_CLOSE_RANGE_CALL 436
#define KYMO_CLOSE_RANGE_IN_A_COPY 2u

#define KYMO_MS UINT64_C(1000000)

/* No point of cancellation. A signal may cut it short. */
void kymo_pause_ns(uint64_t ns);

/* Detached, and with every signal blocked. Returns 0 or a negative errno value. */
int kymo_spawn_thread(void *(*body)(void *), void *argument);

/*
 * Gives the calling thread an empty table of descriptors of its own, so that it and the program can
 * never touch each other's files. Returns 0 or a negative errno value.
 */
int kymo_unshare_descriptors(void);

/* Then this gives a descriptor that kymo_wake_thread makes readable, or a negative errno value. */
int kymo_open_wakes(void);
void kymo_clear_wakes(int wakes);

/* The thread must have opened its wakes, and not have ended. */
void kymo_wake_thread(pid_t thread);

bool kymo_thread_exists(pid_t thread);

#endif
