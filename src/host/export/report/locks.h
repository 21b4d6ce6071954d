/* The report's part on locks, conditions and semaphores, over every process of a recording. */
#ifndef KYMO_HOST_REPORT_LOCKS_H
#define KYMO_HOST_REPORT_LOCKS_H

#include "host/export/json.h"
#include "host/profile/session.h"

void print_locks(const struct session *first, FILE *out);

/* A list of the mutexes and rwlocks if `have_holders`, else of the conditions and semaphores. */
json_object *lock_rows(const struct session *first, bool have_holders);

#endif
