/* What each event number means in a given stream. */
#ifndef KYMO_HOST_DECODE_DIALECT_H
#define KYMO_HOST_DECODE_DIALECT_H

#include "host/model/event.h"

typedef char event_label[40];

/* What the numbers mean. Each table is indexed by the number as the stream has it. */
struct dialect {
    struct event_kind kinds[KYMO_EVENT_COUNT];
    /* The same event's number in version 10, or EVENT_IMPLIED if it has none. */
    uint16_t in_version_10[KYMO_EVENT_COUNT];
    /* Shared by all streams of a kind. */
    event_label *names;
};

void dialect_init(struct dialect *dialect, unsigned version, bool is_kymo);

static inline struct event_kind kind_of(const struct dialect *dialect, uint32_t word)
{
    return dialect->kinds[kymo_word_event(word)];
}

#endif
