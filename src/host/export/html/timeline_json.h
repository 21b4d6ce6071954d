/* The page's timeline as JSON. page/data.d.ts says what each member is. */
#ifndef KYMO_HOST_HTML_TIMELINE_JSON_H
#define KYMO_HOST_HTML_TIMELINE_JSON_H

#include "host/export/html/lanes.h"

#include <stdio.h>

void write_timeline_json(const struct page_lanes *lanes, const struct session *first,
                         const row_list *stalls, FILE *out);

#endif
