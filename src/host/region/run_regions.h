/* The regions of processes under kymo run. They are in no folder, but that command has them open.
 */
#ifndef KYMO_HOST_REGION_RUN_REGIONS_H
#define KYMO_HOST_REGION_RUN_REGIONS_H

#include "host/region/region_files.h"

/* Adds the entries of this user's commands that have the same folder of regions. */
void list_run_regions(path_list *paths);

bool is_run_region(const char *path);

/* Opens the region of the entry at `path`. Close the watch either way. */
bool watch_run_region(struct watch *watch, const char *path, struct diagnostics *diagnostics);

/* Opens the agent's region of that process, or else its own. False if there is none. */
bool watch_under_run(struct watch *watch, pid_t pid, bool of_agent);

#endif
