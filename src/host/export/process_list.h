/* The list of this user's regions. */
#ifndef KYMO_HOST_PROCESS_LIST_H
#define KYMO_HOST_PROCESS_LIST_H

#include "host/util/diagnostics.h"

#include <stdio.h>

/* A file that cannot be read gets a warning. */
void write_process_list(bool as_json, FILE *out, struct diagnostics *diagnostics);

#endif
