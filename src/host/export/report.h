/* The report, from an analysis that has finished. */
#ifndef KYMO_HOST_REPORT_H
#define KYMO_HOST_REPORT_H

#include "host/export/subject.h"

#include <stdio.h>

void write_text_report(const struct subject *subject, FILE *out);
void write_json_report(const struct subject *subject, FILE *out);

/* Part of the text report. Prints nothing if there were none. */
void print_delays(const struct findings *findings, FILE *out);

#endif
