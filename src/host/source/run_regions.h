/* The regions of processes under kymo run. They are in no folder, but that command has them open.
 */
#ifndef KYMO_HOST_RUN_REGIONS_H
#define KYMO_HOST_RUN_REGIONS_H

#include "host/source/regions.h"

/* For this process's socket. It tells the pid and the folder of regions. The caller frees it. */
char *name_run_socket(uint64_t random);

/* Adds those of this user's commands that have the same folder of regions. */
void list_run_regions(path_list *paths);

/* For a mapping's path and inode in /proc/PID/maps. NULL unless it is one. The caller frees it. */
char *find_run_region(const char *mapped_path, uint64_t inode);

bool is_run_region(const char *path);

#endif
