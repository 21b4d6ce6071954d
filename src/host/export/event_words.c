#include "host/export/event_words.h"

#include "host/export/fiber_words.h"

#include <inttypes.h>

const char *woken_name(const struct session *session, const struct event *event)
{
    return event->role == ROLE_WAKE
               ? analysis_profile(session->analysis)->tasks.items[kymo_run_node(event->data)].name
               : NULL;
}

struct short_text interrupt_name(uint64_t vector)
{
    struct short_text name;

    snprintf(name.text, sizeof name.text, "interrupt %" PRIu64, vector);
    return name;
}

char *event_detail(const struct session *session, const struct event *event)
{
    const char *woken = woken_name(session, event);

    return format_text("%s", (event->traits & TRAIT_CODE) != 0
                                 ? symbols_describe_event(session->symbols, event)
                             : woken != NULL ? woken
                                             : data_text(session->recording, event).text);
}
