/* The file behind this process's region. Under the port's lock; safe in a signal handler. */
#ifndef KYMO_PORT_REGION_FILE_H
#define KYMO_PORT_REGION_FILE_H

#include "format/region.h"

#include <stddef.h>

/*
 * Trims the dead regions, then maps a new file of zeros, with all its space reserved. NULL, after a
 * warning, if it cannot.
 */
void *kymo_map_region_file(size_t size, const struct kymo_process_identity *process);

/* Removes the latest, if any. */
void kymo_remove_region_file(void);

/* For a child, which must leave its parent's where it is. */
void kymo_forget_region_file(void);

#endif
