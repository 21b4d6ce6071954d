/* Puts items, notes and sync records into a buffer, in the writing machine's byte order. */
#ifndef KYMO_FORMAT_STREAM_WRITER_H
#define KYMO_FORMAT_STREAM_WRITER_H

#include "format/stream.h"
#include "format/target.h"

#include <stdbool.h>
#include <stddef.h>

typedef void kymo_byte_sink(void *context, uint8_t byte);

/* The data of an item. The command writes streams of both word sizes. */
#if KYMO_ON_FIRMWARE
typedef uintptr_t kymo_item_data;
#else
typedef uint64_t kymo_item_data;
#endif

struct kymo_stream_writer {
    /* On firmware, if not NULL, this takes the bytes in place of a buffer. */
    kymo_byte_sink *sink;
    void *context;
    uint8_t *next;
    uint8_t *end;
    uint32_t word_size;
    /* Items that are no events repeat the time before, as RTEMS's converter takes theirs as real.
     */
    uint32_t last_time;
    uint32_t block_index;
    uint32_t block_items;
    uint32_t check;
};

/* How many more items fit in the buffer and the block, leaving room for the sync record. */
size_t kymo_stream_room(const struct kymo_stream_writer *writer);

/* Makes room for `count` items, in a new block if need be. False if the buffer is too full. */
bool kymo_stream_reserve(struct kymo_stream_writer *writer, size_t count);

/* The items that `size` bytes of a string or a note fill. */
size_t kymo_stream_items_for(const struct kymo_stream_writer *writer, size_t size);

/* These five need room reserved. The prefix takes no more than an item. */
void kymo_stream_put_prefix(struct kymo_stream_writer *writer);
void kymo_stream_put_word(struct kymo_stream_writer *writer, uint32_t word, kymo_item_data data);
void kymo_stream_put(struct kymo_stream_writer *writer, kymo_event event, kymo_item_data data);
void kymo_stream_put_bytes(struct kymo_stream_writer *writer, kymo_event event, const void *bytes,
                           size_t size);

/* The same for text, of up to `limit` bytes. */
void kymo_stream_put_text(struct kymo_stream_writer *writer, kymo_event event, const char *text,
                          size_t limit);

/* False if the buffer is too full. */
bool kymo_stream_put_note(struct kymo_stream_writer *writer, const uint8_t *note, size_t size);

/* Ends the block with a sync record, unless it is empty. */
void kymo_stream_sync(struct kymo_stream_writer *writer);

#endif
