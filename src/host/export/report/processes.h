/* The report's part on processes, and on which of them died. */
#ifndef KYMO_HOST_REPORT_PROCESSES_H
#define KYMO_HOST_REPORT_PROCESSES_H

#include "host/export/json.h"
#include "host/profile/session.h"

/* The main process's crash, else the first crash, else a kill that was no routine. Or NULL. */
const struct session *most_telling_death(const struct session *first);

/* NULL, which is null, if it has no fatal error. */
json_object *fatal_object(const struct session *process);

json_object *process_object(const struct session *process);

/* A table of those that matter. It prints nothing if there is only one. */
void print_processes(const struct session *first, FILE *out);

/* How the main process ended, and each that died in a way that tells something. */
void print_endings(const struct session *first, FILE *out);

#endif
