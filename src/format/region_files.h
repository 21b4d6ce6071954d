/* Where Linux programs keep their regions, for the library that makes them and the command. */
#ifndef KYMO_FORMAT_REGION_FILES_H
#define KYMO_FORMAT_REGION_FILES_H

/*
 * A user's folder is the prefix and the user id, in the default parent. KYMO_DIR stands for that
 * folder, or for its parent if others can enter it.
 */
#define KYMO_DEFAULT_PARENT "/dev/shm"
#define KYMO_FOLDER_PREFIX "kymo-"

/*
 * A file is "<pid>-<uptime in ns>" and the suffix. Its program holds an exclusive flock on it,
 * which the mapping keeps until the program closes the region, calls exec or dies.
 */
#define KYMO_REGION_SUFFIX ".region"

#endif
