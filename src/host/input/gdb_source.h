/* Copies firmware's region through a GDB server, and leaves the target as it was found. */
#ifndef KYMO_HOST_INPUT_GDB_SOURCE_H
#define KYMO_HOST_INPUT_GDB_SOURCE_H

#include "host/region/fault_stack.h"
#include "host/util/files.h"

#define GDB_SCHEME "gdb://"

bool is_gdb_source(const char *name);

/* Returns the region's stream. Close the blob even on an error. */
struct blob read_gdb_source(const char *name, struct firmware_layout layout,
                            struct diagnostics *diagnostics);

#endif
