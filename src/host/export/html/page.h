/* The report as one HTML file. Its markup, style and script are in page/. */
#ifndef KYMO_HOST_HTML_PAGE_H
#define KYMO_HOST_HTML_PAGE_H

#include "host/export/output.h"
#include "host/profile/session.h"

#include <stdio.h>

/* Call analyse_processes_in_time_order first. Returns false on an error. */
bool write_page(const struct session *first, FILE *out) __attribute__((nonnull));

is_own_test is_own_page;

#endif
