/* The report's part on kymo run --events. Each covers every process, and only classes that were on.
 */
#ifndef KYMO_HOST_REPORT_USAGE_H
#define KYMO_HOST_REPORT_USAGE_H

#include "host/export/json_rows.h"
#include "host/profile/session.h"

#include <stdio.h>

bool has_usage(const struct session *process);

void print_usage(const struct session *first, FILE *out);

/* Members of the JSON report, each with a comma after it. */
void write_usage_members(const struct session *first, struct json_document *out);

#endif
