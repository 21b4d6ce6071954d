#include "format/stream_writer.h"

#include "format/note.h"

static bool has_sink(const struct kymo_stream_writer *writer)
{
    return KYMO_ON_FIRMWARE && writer->sink != NULL;
}

size_t kymo_stream_room(const struct kymo_stream_writer *writer)
{
    size_t in_buffer = (size_t)(writer->end - writer->next) / (4 + kymo_word_size(writer));
    size_t in_block = KYMO_BLOCK_ITEMS - writer->block_items;
    size_t room = !has_sink(writer) && in_buffer < in_block ? in_buffer : in_block;

    return room > KYMO_SYNC_ITEMS ? room - KYMO_SYNC_ITEMS : 0;
}

bool kymo_stream_reserve(struct kymo_stream_writer *writer, size_t count)
{
    if (kymo_stream_room(writer) < count)
        kymo_stream_sync(writer);
    return kymo_stream_room(writer) >= count;
}

size_t kymo_stream_items_for(const struct kymo_stream_writer *writer, size_t size)
{
    return (size + kymo_word_size(writer) - 1) / kymo_word_size(writer);
}

KYMO_FOLDED void put_raw(struct kymo_stream_writer *writer, const void *bytes, size_t size)
{
    if (!has_sink(writer)) {
        __builtin_memcpy(writer->next, bytes, size);
        writer->next += size;
        return;
    }
    for (size_t i = 0; i < size; i++)
        writer->sink(writer->context, ((const uint8_t *)bytes)[i]);
}

static void put_32(struct kymo_stream_writer *writer, uint32_t value)
{
    put_raw(writer, &value, 4);
}

void kymo_stream_put_prefix(struct kymo_stream_writer *writer)
{
    if (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)
        put_32(writer, kymo_word_size(writer) == 8 ? KYMO_STREAM_BE_64 : KYMO_STREAM_BE_32);
    else
        put_32(writer, kymo_word_size(writer) == 8 ? KYMO_STREAM_LE_64 : KYMO_STREAM_LE_32);
    put_32(writer, KYMO_STREAM_MAGIC);
}

void kymo_stream_put_word(struct kymo_stream_writer *writer, uint32_t word, kymo_item_data data)
{
    put_32(writer, word);
    if (kymo_word_size(writer) == 8) {
        put_raw(writer, &data, sizeof data);
    } else {
        data = (uint32_t)data;
        put_32(writer, (uint32_t)data);
    }
    if (writer->block_items++ == 0)
        writer->check = KYMO_CHECK_START;
    writer->check = kymo_check_item(writer->check, word, data);
    if (kymo_word_event(word) > KYMO_LAST_TIMELESS_EVENT)
        writer->last_time = kymo_word_time(word);
}

void kymo_stream_put(struct kymo_stream_writer *writer, kymo_event event, kymo_item_data data)
{
    uint32_t time = event > KYMO_LAST_TIMELESS_EVENT ? writer->last_time : 0;

    kymo_stream_put_word(writer, kymo_item_word(event, time), data);
}

void kymo_stream_put_bytes(struct kymo_stream_writer *writer, kymo_event event, const void *bytes,
                           size_t size)
{
    for (size_t start = 0; start < size; start += kymo_word_size(writer)) {
        kymo_item_data data = 0;

        for (size_t i = 0; i < kymo_word_size(writer) && start + i < size; i++)
            data |= (kymo_item_data)((const uint8_t *)bytes)[start + i] << (8 * i);
        kymo_stream_put(writer, event, data);
    }
}

void kymo_stream_put_text(struct kymo_stream_writer *writer, kymo_event event, const char *text,
                          size_t limit)
{
    kymo_stream_put_bytes(writer, event, text, kymo_text_length(text, limit));
}

bool kymo_stream_put_note(struct kymo_stream_writer *writer, const uint8_t *note, size_t size)
{
    if (!kymo_stream_reserve(writer, 1 + kymo_stream_items_for(writer, size)))
        return false;
    kymo_stream_put(writer, KYMO_OWN_NOTE, size);
    kymo_stream_put_bytes(writer, KYMO_OWN_NOTE_DATA, note, size);
    return true;
}

void kymo_stream_sync(struct kymo_stream_writer *writer)
{
    if (writer->block_items == 0)
        return;
    kymo_stream_put(writer, KYMO_OWN_SYNC, KYMO_SYNC_MAGIC);
    kymo_stream_put(writer, KYMO_OWN_SYNC_INDEX, writer->block_index++);
    kymo_stream_put(writer, KYMO_OWN_SYNC_CHECK, writer->check);
    writer->block_items = 0;
}
