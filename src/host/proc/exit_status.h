/* How a process ended that is not this one's child. */
#ifndef KYMO_HOST_PROC_EXIT_STATUS_H
#define KYMO_HOST_PROC_EXIT_STATUS_H

#include <stdint.h>
#include <sys/types.h>

#define STATUS_UNKNOWN (-1)

/*
 * As from wait, or STATUS_UNKNOWN. Before Linux 6.15 it is known only until the parent has taken
 * it. `pidfd` may be -1.
 */
int find_exit_status(pid_t pid, uint64_t start_time, int pidfd);

#endif
