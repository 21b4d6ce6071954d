#include "host/region/item_format.h"

#include "host/util/memory.h"

const struct item_format item_formats[] = {{8, false}, {12, false}, {8, true}, {12, true}};

static uint8_t *put_bytes(struct item_format format, uint8_t *out, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        out[format.big_endian ? size - 1 - i : i] = (uint8_t)(value >> 8 * i);
    return out + size;
}

uint8_t *put_item(struct item_format format, uint8_t *out, struct item item)
{
    return put_bytes(format, put_bytes(format, out, item.word, 4), item.data, format.size - 4);
}

void put_prefix(struct item_format format, uint8_t out[KYMO_STREAM_PREFIX_SIZE])
{
    put_bytes(format, put_bytes(format, out, format_word(format), 4), KYMO_STREAM_MAGIC, 4);
}

static bool begins_like(struct item_format format, const uint8_t *bytes, size_t size)
{
    uint8_t prefix[KYMO_STREAM_PREFIX_SIZE];

    put_prefix(format, prefix);
    return memcmp(bytes, prefix, size < sizeof prefix ? size : sizeof prefix) == 0;
}

bool find_format(const uint8_t *prefix, struct item_format *format)
{
    for (size_t i = 0; i < ITEM_FORMATS; i++) {
        if (begins_like(item_formats[i], prefix, KYMO_STREAM_PREFIX_SIZE)) {
            *format = item_formats[i];
            return true;
        }
    }
    return false;
}

bool may_begin_stream(const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < ITEM_FORMATS; i++) {
        if (begins_like(item_formats[i], bytes, size))
            return true;
    }
    return false;
}

kymo_event event_in_version(unsigned version, kymo_event in_version_10)
{
    static const int16_t in_version_9[] = {
#define RTEMS_EVENT(name, version_9, class) [KYMO_EVENT_##name] = (version_9),
#include "format/events.def"
    };

    if (version != 9 || in_version_10 >= KYMO_USER(0))
        return in_version_10;
    return in_version_10 < COUNT_OF(in_version_9) && in_version_9[in_version_10] >= 0
               ? (kymo_event)in_version_9[in_version_10]
               : KYMO_EVENT_COUNT;
}
