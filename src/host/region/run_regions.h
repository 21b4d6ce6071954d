/* Finds the regions of processes under kymo run, through that command's open descriptors. */
#ifndef KYMO_HOST_REGION_RUN_REGIONS_H
#define KYMO_HOST_REGION_RUN_REGIONS_H

#include "host/region/region_files.h"

/* Adds the entries of kymo run and attach. With KYMO_DIR, they are those that use that folder. */
void list_run_regions(path_list *paths, bool of_all_users);

bool is_run_region(const char *path);

/* Opens the region of the entry at `path`. Close the watch even if this fails. */
bool watch_run_region(struct watch *watch, const char *path, struct diagnostics *diagnostics);

/* Opens the process's agent region if `of_agent`, or else its own. False if there is none. */
bool watch_under_run(struct watch *watch, pid_t pid, bool of_agent);

#endif
