/* The region of a core file's process: in the core, or else in the file that the core names. */
#ifndef KYMO_HOST_REGION_CORE_REGION_H
#define KYMO_HOST_REGION_CORE_REGION_H

#include "host/util/blob.h"

/* `path` is where the user has the core, or NULL. Close the blob either way. */
struct blob read_core(struct blob file, const char *path, struct diagnostics *diagnostics);

#endif
