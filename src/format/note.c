#include "format/note.h"

uint8_t *kymo_note_put_number(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

uint8_t *kymo_note_put_numbers(uint8_t *out, const uint64_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        out = kymo_note_put_number(out, values[i]);
    return out;
}

uint8_t *kymo_note_put_string(uint8_t *out, const void *bytes, size_t size)
{
    out = kymo_note_put_number(out, size);
    __builtin_memcpy(out, bytes, size);
    return out + size;
}

size_t kymo_text_length(const char *text, size_t limit)
{
    size_t length = 0;

    while (length < limit && text[length] != '\0')
        length++;
    return length;
}

uint64_t kymo_note_number(struct kymo_note_parser *parser)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64 && parser->next < parser->end; shift += 7) {
        uint8_t byte = *parser->next++;

        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    parser->failed = true;
    return 0;
}

uint32_t kymo_note_index(struct kymo_note_parser *parser, uint32_t limit)
{
    uint64_t value = kymo_note_number(parser);

    parser->failed |= value >= limit;
    return value < limit ? (uint32_t)value : 0;
}

struct kymo_text_field kymo_note_text(struct kymo_note_parser *parser, size_t most)
{
    uint64_t size = kymo_note_number(parser);
    const uint8_t *bytes = parser->next;

    if (size > (size_t)(parser->end - bytes)) {
        parser->failed = true;
        size = 0;
    }
    parser->next += size;
    return (struct kymo_text_field){bytes, size < most ? (size_t)size : most};
}
