/* The processes under the command, as /proc has them. */
#ifndef KYMO_HOST_PROC_DESCENDANTS_H
#define KYMO_HOST_PROC_DESCENDANTS_H

#include "host/util/memory.h"

#include <sys/types.h>

typedef LIST(pid_t) pid_list;

/* Adds the children of each in the list, and theirs, as far as they are not in it. */
void add_descendants(pid_list *pids);

#endif
