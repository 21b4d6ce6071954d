/* The folder of region files, which only its user can enter. Call these under the port's lock. */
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
