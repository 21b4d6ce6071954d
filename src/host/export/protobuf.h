/* Writes protocol buffers field by field, with nanopb. */
#ifndef KYMO_HOST_EXPORT_PROTOBUF_H
#define KYMO_HOST_EXPORT_PROTOBUF_H

#include "host/util/memory.h"

#include <pb_encode.h>

typedef LIST(uint8_t) message_bytes;

pb_ostream_t stream_of(message_bytes *all);
void put_number(pb_ostream_t *stream, uint32_t field, uint64_t value);
void put_fixed(pb_ostream_t *stream, uint32_t field, const void *eight_bytes);
void put_text(pb_ostream_t *stream, uint32_t field, const char *text);

/* Leaves one byte for the size, which is nearly always enough. Returns where the content starts. */
size_t begin_message(pb_ostream_t *stream, uint32_t field);
void end_message(pb_ostream_t *stream, size_t start);

#endif
