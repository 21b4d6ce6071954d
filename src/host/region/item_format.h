/* Reads and writes stream items in their four formats: 32 or 64 bits, in either byte order. */
#ifndef KYMO_HOST_REGION_ITEM_FORMAT_H
#define KYMO_HOST_REGION_ITEM_FORMAT_H

#include "format/stream.h"

#include <endian.h>
#include <stdbool.h>
#include <string.h>

#define ITEM_SIZE_MAX 12u

/*
 * kymo adds a PER_CPU_OVERFLOW with no data and one of these in its time field, to mark where the
 * input was damaged or where a capture was stopped.
 */
#define REMARK_DAMAGE KYMO_TIME_MASK
#define REMARK_CAPTURE_ENDS (KYMO_TIME_MASK - 1)

struct item_format {
    /* 8 or 12 bytes. */
    uint32_t size;
    bool big_endian;
};

#define ITEM_FORMATS 4u

extern const struct item_format item_formats[ITEM_FORMATS];

struct item {
    uint32_t word;
    uint64_t data;
};

static inline uint32_t item_word(struct item_format format, const uint8_t *bytes)
{
    uint32_t word;

    memcpy(&word, bytes, sizeof word);
    return format.big_endian ? be32toh(word) : le32toh(word);
}

static inline uint64_t item_data(struct item_format format, const uint8_t *bytes)
{
    uint64_t data;

    if (format.size == 8)
        return item_word(format, bytes + 4);
    memcpy(&data, bytes + 4, sizeof data);
    return format.big_endian ? be64toh(data) : le64toh(data);
}

static inline struct item item_at(struct item_format format, const uint8_t *bytes)
{
    return (struct item){item_word(format, bytes), item_data(format, bytes)};
}

static inline uint32_t format_word(struct item_format format)
{
    if (format.big_endian)
        return format.size == 8 ? KYMO_STREAM_BE_32 : KYMO_STREAM_BE_64;
    return format.size == 8 ? KYMO_STREAM_LE_32 : KYMO_STREAM_LE_64;
}

static inline bool is_sync(struct item item)
{
    return kymo_word_event(item.word) == KYMO_OWN_SYNC && item.data == KYMO_SYNC_MAGIC;
}

/* Whether this item is the prefix of another stream. */
static inline bool is_stream_prefix(struct item_format format, struct item item)
{
    uint64_t first_half = format.big_endian && format.size == 12 ? item.data >> 32 : item.data;

    return item.word == format_word(format) && (uint32_t)first_half == KYMO_STREAM_MAGIC;
}

/* Returns the end of what it wrote. */
uint8_t *put_item(struct item_format format, uint8_t *out, struct item item);

void put_prefix(struct item_format format, uint8_t out[KYMO_STREAM_PREFIX_SIZE]);

/* Reads a stream's first KYMO_STREAM_PREFIX_SIZE bytes. Returns false if they are not a prefix. */
bool find_format(const uint8_t *prefix, struct item_format *format);

/* Whether a stream can begin with these bytes, however few. */
bool may_begin_stream(const uint8_t *bytes, size_t size);

/* A version 10 event's number in `version`, or KYMO_EVENT_COUNT if it has none there. */
kymo_event event_in_version(unsigned version, kymo_event in_version_10);

#endif
