/* The file behind this process's region. Under the port's lock; safe in a signal handler. */
#ifndef KYMO_PORT_REGION_FILE_H
#define KYMO_PORT_REGION_FILE_H

#include <stddef.h>

/* Maps a new file of zeros, with all its space reserved. NULL, after a warning, if it cannot. */
void *kymo_map_region_file(size_t size);

/* Removes the latest, unless another process made it. */
void kymo_remove_region_file(void);

#endif
