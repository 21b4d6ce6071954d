/* How a recording ends, for the page: in the text report's words, and with its last events. */
#ifndef KYMO_HOST_HTML_ENDING_H
#define KYMO_HOST_HTML_ENDING_H

#include "host/export/json.h"
#include "host/profile/session.h"

/* Both are of the most telling death, or else of the main process. */
json_object *ending_object(const struct session *first);

/* It costs a walk. */
json_object *last_events_list(const struct session *first);

#endif
