#include "host/input/text_lines.h"

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define LINE_SIZE_MAX (16u << 20)
#define WIDE_SAMPLE_SIZE 24u

/* UTF-32LE comes first, because its mark begins with that of UTF-16LE. */
static const struct encoding {
    const char *name;
    const char *mark;
    size_t mark_size;
} encodings[] = {
    {"UTF-32LE", "\xff\xfe\0\0", 4},
    {"UTF-32BE", "\0\0\xfe\xff", 4},
    {"UTF-16LE", "\xff\xfe", 2},
    {"UTF-16BE", "\xfe\xff", 2},
};

static struct blob convert_to_utf_8(struct blob_reader *reader, const struct encoding *encoding)
{
    iconv_t converter = iconv_open("UTF-8", encoding->name);

    if (converter == (iconv_t)-1) {
        fail_with(reader->diagnostics, "cannot convert %s: %s", encoding->name, strerror(errno));
        return (struct blob){-1, 0};
    }

    struct blob_writer *writer = blob_writer_open(reader->diagnostics);
    const uint8_t *bytes;

    for (uint64_t offset = 0, size; (size = blob_peek(reader, offset, 4, &bytes)) != 0;) {
        char out[4096];
        size_t left = (size_t)size;
        size_t room = sizeof out;

        iconv(converter, &(char *){(char *)bytes}, &left, &(char *){out}, &room);
        blob_write(writer, out, sizeof out - room);
        /* An invalid or incomplete character is replaced. The mark has the size of a code unit. */
        if (left == size)
            blob_write(writer, "\xef\xbf\xbd", 3);
        offset += left == size ? encoding->mark_size : size - left;
    }
    iconv_close(converter);
    return blob_writer_finish(writer);
}

/* Whether the file begins with ASCII characters that all have zero bytes between them. */
static bool is_unmarked_wide_text(const uint8_t *bytes, size_t size)
{
    size_t characters = 0;

    for (size_t i = 0; size > WIDE_SAMPLE_SIZE && i < WIDE_SAMPLE_SIZE; i++) {
        if (bytes[i] != 0 && (bytes[i] < '\t' || bytes[i] > '~' || bytes[i + 1] != 0))
            return false;
        characters += bytes[i] != 0;
    }
    return characters >= WIDE_SAMPLE_SIZE / 4;
}

void text_lines_open(struct text_lines *lines, struct blob file, struct diagnostics *diagnostics)
{
    struct blob_reader *reader = blob_reader_open(file, diagnostics);
    const uint8_t *bytes;
    size_t size = blob_peek(reader, 0, 1, &bytes);

    *lines = (struct text_lines){.converted.descriptor = -1, .reader = reader, .next.line = 1};
    if (is_unmarked_wide_text(bytes, size))
        fail_with(diagnostics, "it looks like UTF-16 or UTF-32 without a byte-order mark; save it "
                               "as UTF-8, or convert it with iconv");
    for (size_t i = 0; i < COUNT_OF(encodings); i++) {
        if (size >= encodings[i].mark_size &&
            memcmp(bytes, encodings[i].mark, encodings[i].mark_size) == 0) {
            lines->converted = convert_to_utf_8(reader, &encodings[i]);
            lines->reader = blob_reader_open(lines->converted, diagnostics);
            free(reader);
            break;
        }
    }
    size = blob_peek(lines->reader, 0, 1, &bytes);
    lines->counts_returns = memchr(bytes, '\n', size) == NULL;
    lines->next.offset = size >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

void text_lines_close(struct text_lines *lines)
{
    blob_close(&lines->converted);
    free(lines->reader);
    free(lines->text.items);
}

bool text_lines_next(struct text_lines *lines)
{
    const uint8_t *bytes;
    size_t length = 0;
    bool is_complete = false;

    lines->current = lines->next;
    for (size_t size;
         !is_complete && (size = blob_peek(lines->reader, lines->next.offset, 1, &bytes)) != 0;) {
        size_t count = 0;

        while (count < size && bytes[count] != '\n' && bytes[count] != '\r')
            count++;
        LIST_EXTEND(lines->text, length + count + 1);
        /* A serial line gives zero bytes when its target resets. */
        for (size_t i = 0; i < count; i++) {
            lines->text.items[length] = (char)bytes[i];
            length += bytes[i] != 0;
        }
        lines->text.items[length] = '\0';
        is_complete = count < size;
        lines->next.offset += count + is_complete;
        lines->next.line += is_complete && (bytes[count] == '\n' || lines->counts_returns);
        if (lines->next.offset - lines->current.offset > LINE_SIZE_MAX)
            fail_with(lines->reader->diagnostics,
                      "line %" PRIu64 " is longer than %u MiB, so this is no text that kymo reads",
                      lines->current.line, LINE_SIZE_MAX >> 20);
    }
    return lines->next.offset != lines->current.offset && lines->reader->diagnostics->error == NULL;
}
