#include "host/export/event_words.h"

#include "host/export/fiber_words.h"

#include <inttypes.h>

const char *woken_name(const struct subject *subject, const struct event *event)
{
    return event->role == ROLE_WAKE
               ? analysis_findings(subject->analysis)->tasks.items[kymo_run_node(event->data)].name
               : NULL;
}

struct short_text interrupt_name(uint64_t vector)
{
    struct short_text name;

    snprintf(name.text, sizeof name.text, "interrupt %" PRIu64, vector);
    return name;
}

char *event_detail(const struct subject *subject, const struct event *event)
{
    const char *woken = woken_name(subject, event);

    return format_text("%s", (event->traits & TRAIT_CODE) != 0
                                 ? symbols_describe_event(subject->symbols, event)
                             : woken != NULL ? woken
                                             : data_text(subject->recording, event).text);
}
