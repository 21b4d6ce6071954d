/* Fields that notes of several kinds have. */
#ifndef KYMO_HOST_NOTE_FIELDS_H
#define KYMO_HOST_NOTE_FIELDS_H

#include "format/note.h"
#include "format/stream.h"

static inline uint32_t parse_index(struct kymo_note_parser *parser, uint32_t limit)
{
    uint64_t value = kymo_note_number(parser);

    parser->failed |= value >= limit;
    return value < limit ? (uint32_t)value : 0;
}

static inline uint64_t parse_moment(struct kymo_note_parser *parser)
{
    return kymo_uptime_to_ns(kymo_note_number(parser));
}

#endif
