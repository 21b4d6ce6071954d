/* Finding region files: all of this user's, or that of one process. */
#ifndef KYMO_HOST_REGIONS_H
#define KYMO_HOST_REGIONS_H

#include "host/source/watch.h"

#define PID_SCHEME "pid:"

typedef LIST(char *) path_list;

/* The region files in KYMO_DIR, or else in the default folder, by pid and then oldest first. */
path_list list_region_files(void);
void path_list_free(path_list *paths);

/* Where those are looked for, for a message. The caller frees the result. */
char *region_folder(void);

/* For a path from that list. It refuses links, and files that are someone else's. */
bool watch_listed_file(struct watch *watch, const char *path, struct diagnostics *diagnostics);

/* `pid` is the text after PID_SCHEME. Close the watch either way. */
bool watch_process(struct watch *watch, const char *pid, struct diagnostics *diagnostics);

#endif
