#include "host/export/protobuf.h"

#include "host/util/text.h"

#include <stdlib.h>
#include <string.h>

static bool append(pb_ostream_t *stream, const pb_byte_t *bytes, size_t size)
{
    message_bytes *all = stream->state;
    size_t at = all->count;

    if (at + size > all->room)
        LIST_EXTEND(*all, at + size);
    all->count = at + size;
    memcpy(all->items + at, bytes, size);
    return true;
}

pb_ostream_t stream_of(message_bytes *all)
{
    return (pb_ostream_t){.callback = append, .state = all, .max_size = SIZE_MAX};
}

void put_number(pb_ostream_t *stream, uint32_t field, uint64_t value)
{
    pb_encode_tag(stream, PB_WT_VARINT, field);
    pb_encode_varint(stream, value);
}

void put_fixed(pb_ostream_t *stream, uint32_t field, const void *eight_bytes)
{
    pb_encode_tag(stream, PB_WT_64BIT, field);
    pb_encode_fixed64(stream, eight_bytes);
}

void put_text(pb_ostream_t *stream, uint32_t field, const char *text)
{
    char *valid = text_from_bytes(text, strlen(text));

    pb_encode_tag(stream, PB_WT_STRING, field);
    pb_encode_string(stream, (const pb_byte_t *)valid, strlen(valid));
    free(valid);
}

size_t begin_message(pb_ostream_t *stream, uint32_t field)
{
    const message_bytes *all = stream->state;

    pb_encode_tag(stream, PB_WT_STRING, field);
    pb_encode_varint(stream, 0);
    return all->count;
}

void end_message(pb_ostream_t *stream, size_t start)
{
    message_bytes *all = stream->state;
    size_t size = all->count - start;
    pb_byte_t digits[10];
    pb_ostream_t sizer = pb_ostream_from_buffer(digits, sizeof digits);

    pb_encode_varint(&sizer, size);
    if (sizer.bytes_written > 1) {
        append(stream, digits, sizer.bytes_written - 1);
        memmove(all->items + start - 1 + sizer.bytes_written, all->items + start, size);
    }
    memcpy(all->items + start - 1, digits, sizer.bytes_written);
}
