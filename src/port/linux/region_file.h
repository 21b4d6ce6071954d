/* The file behind this process's region. Under the port's lock; safe in a signal handler. */
#ifndef KYMO_PORT_REGION_FILE_H
#define KYMO_PORT_REGION_FILE_H

#include "format/region.h"

#include <stddef.h>

/* The size to which a default region should keep. Only while this process has no file. */
uint64_t kymo_region_file_budget(void);

/*
 * Trims the dead regions, then maps a new file of zeros, with all its space reserved. If the folder
 * cannot have it, this warns and maps a memfd. NULL if that fails too.
 */
void *kymo_map_region_file(size_t size, const struct kymo_process_identity *process);

/* Removes the latest, if any. */
void kymo_remove_region_file(void);

/* For a child, which must leave its parent's where it is. */
void kymo_forget_region_file(void);

#endif
