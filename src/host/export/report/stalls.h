/* The part of the report that is about stalls. Each call is for the whole chain of processes. */
#ifndef KYMO_HOST_REPORT_STALLS_H
#define KYMO_HOST_REPORT_STALLS_H

#include "host/export/json_rows.h"
#include "host/profile/session.h"

#include <stdio.h>

void print_stalls(const struct session *session, FILE *out);

/* The members "stall_count", "stalls" and "stall_groups", each with its comma. */
void write_stall_members(const struct session *session, struct json_document *out);

#endif
