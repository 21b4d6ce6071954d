/* Copies firmware's region through a GDB server, and leaves the target as it was found. */
#ifndef KYMO_HOST_INPUT_GDB_SOURCE_H
#define KYMO_HOST_INPUT_GDB_SOURCE_H

#include "host/util/files.h"

#define GDB_SCHEME "gdb://"

/* Where the region is in the target's memory. */
struct region_place {
    uint64_t address;
    uint64_t size;
};

bool is_gdb_source(const char *name);

/* Returns the region's stream. Close the blob even on an error. */
struct blob read_gdb_source(const char *name, struct region_place place,
                            struct diagnostics *diagnostics);

#endif
