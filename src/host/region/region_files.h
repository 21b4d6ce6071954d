/* Finds region files: all of this user's, or that of one process. */
#ifndef KYMO_HOST_REGION_REGION_FILES_H
#define KYMO_HOST_REGION_REGION_FILES_H

#include "host/region/watch.h"

#define PID_SCHEME "pid:"

typedef LIST(char *) path_list;

/* The region files in KYMO_DIR, or else in the default folder, by pid and then oldest first. */
path_list list_region_files(void);

/* Lists those files, and then the regions under this user's kymo run. */
path_list list_regions(bool of_all_users);
void path_list_free(path_list *paths);

/* The folder that is searched, for messages. The caller frees the result. */
char *region_folder(void);

/* For a path from list_regions: the name that its file has, or would have. The caller frees it. */
char *region_name(const char *path);

/* Opens a path from list_regions. It refuses links, and files that are someone else's. */
bool watch_listed_file(struct watch *watch, const char *path, struct diagnostics *diagnostics);

/* A region file that no program holds any more. It may never have been finished. */
struct dead_region {
    uint64_t pid;
    uint64_t size;
    /* Empty if it is not known. */
    char name[sizeof((struct kymo_process_identity *)0)->name];
};

/* Whether a path from list_region_files is such a file. If so, it fills in `region`. */
bool is_dead_region(const char *path, struct dead_region *region);

/* Zero unless all of the text is a process id. */
pid_t parse_pid(const char *text);

/* `pid` is the text after PID_SCHEME. Close the watch even if this fails. */
bool watch_process(struct watch *watch, const char *pid, struct diagnostics *diagnostics);

#endif
