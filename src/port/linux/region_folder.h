/*
 * The folder of region files, which only its user can enter. Call these under the port's lock.
 *
 * A user's regions, live and dead, take at most a quarter of the space that other files leave. A
 * new one must also leave half of the file system free, or 256 MiB if that is less. On a file
 * system under 192 MiB, rings of the default size shrink so that three regions fit, down to 1,024
 * items. A folder that is a link or someone else's is refused, unless it is root's and open to all
 * like /tmp.
 */
#ifndef KYMO_PORT_REGION_FOLDER_H
#define KYMO_PORT_REGION_FOLDER_H

#include "safe_text.h"

/* Keeps KYMO_DIR as it is now, since a daemon changes its folder and may clear its environment. */
void kymo_choose_folder(void);

/*
 * Opens the folder, which it makes if need be, and gives its path. Returns -1, and a `problem`, if
 * it cannot or must not be used. Safe in a signal handler.
 */
int kymo_open_folder(struct kymo_text *path, const char **problem);

#endif
