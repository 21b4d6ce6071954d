/* The file behind this process's region. Under the port's lock; safe in a signal handler. */
#ifndef KYMO_PORT_REGION_FILE_H
#define KYMO_PORT_REGION_FILE_H

#include "format/region.h"

#include <stddef.h>

/* Returns the size that a default region should keep to. Call it only while there is no file. */
uint64_t kymo_region_file_budget(void);

/*
 * Trims the dead regions, then maps a new file of zeros, with all its space reserved. If the folder
 * cannot have it, this warns and maps a memfd. NULL if that fails too.
 */
void *kymo_map_region_file(size_t size, const struct kymo_process_identity *process);

/* Removes this process's file, if it has one. */
void kymo_remove_region_file(void);

/* A child calls this, to drop its parent's file without removing it. */
void kymo_forget_region_file(void);

#endif
