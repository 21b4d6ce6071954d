/* The start of a stream: its byte format, version and target. */
#ifndef KYMO_HOST_HEADER_H
#define KYMO_HOST_HEADER_H

#include "host/decode/recording.h"

bool read_prefix(struct recording *recording, struct diagnostics *diagnostics);

/* Reads up to the first thread or chunk, whose offset it leaves in `body`. */
bool read_header(struct recording *recording, struct item_reader *reader, uint64_t *body);

static inline uint32_t format_word(struct item_format format)
{
    if (format.big_endian)
        return format.size == 8 ? KYMO_STREAM_BE_32 : KYMO_STREAM_BE_64;
    return format.size == 8 ? KYMO_STREAM_LE_32 : KYMO_STREAM_LE_64;
}

/* Whether this item is the prefix of another stream. */
static inline bool is_stream_prefix(struct item_format format, struct item item)
{
    uint64_t first_half = format.big_endian && format.size == 12 ? item.data >> 32 : item.data;

    return item.word == format_word(format) && (uint32_t)first_half == KYMO_STREAM_MAGIC;
}

#endif
