#include "host/input/text_lines.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK 0xfeffu
#define NEXT_LINE 0x85u
#define LINE_SEPARATOR 0x2028u
#define PARAGRAPH_SEPARATOR 0x2029u

/* Fewer than in a line of Base64, and more than any script has in a row. */
#define STRAY_UNITS 32u

static uint32_t unit_at(const uint8_t *bytes, unsigned size, bool big_endian)
{
    uint32_t unit = 0;

    for (unsigned i = 0; i < size; i++)
        unit |= (uint32_t)bytes[big_endian ? size - 1 - i : i] << 8 * i;
    return unit;
}

/* By the byte-order mark, or else by most of the start being ASCII in wide units. */
static bool is_encoding(const uint8_t *bytes, size_t size, unsigned unit, bool big_endian)
{
    size_t ascii = 0;

    for (size_t at = 0; at + unit <= size; at += unit)
        ascii += unit_at(bytes + at, unit, big_endian) - 1 < 0x7f;
    return size >= unit &&
           (unit_at(bytes, unit, big_endian) == BYTE_ORDER_MARK || ascii > size / unit * 9 / 10);
}

/*
 * Whether a file that begins in wide units goes on in narrow ones, or loses step, as where a line
 * ending was converted. Reading such a file as narrow, without its zeros, gives all of its ASCII.
 */
static bool leaves_encoding(const struct text_lines *lines)
{
    const uint8_t *bytes;
    unsigned run = 0;

    for (uint64_t at = 0; run < STRAY_UNITS && blob_peek(lines->reader, at, 4, &bytes) >= 4;
         at += lines->unit) {
        uint32_t unit = unit_at(bytes, lines->unit, lines->big_endian);

        run = unit > 0xff && (unit & 0x80808080) == 0 ? run + 1 : 0;
    }
    return run == STRAY_UNITS;
}

void text_lines_open(struct text_lines *lines, struct blob blob, struct diagnostics *diagnostics)
{
    const uint8_t *bytes;

    *lines = (struct text_lines){
        .reader = blob_reader_open(blob, diagnostics), .unit = 1, .next.line = 1};

    size_t size = blob_peek(lines->reader, 0, 1, &bytes);

    for (unsigned choice = 0; choice < 4 && lines->unit == 1; choice++) {
        lines->big_endian = choice % 2;
        if (is_encoding(bytes, size, choice < 2 ? 4 : 2, lines->big_endian))
            lines->unit = choice < 2 ? 4 : 2;
    }
    lines->counts_returns = memchr(bytes, '\n', size) == NULL;
    if (lines->unit != 1 && leaves_encoding(lines))
        lines->unit = 1;
    LIST_EXTEND(lines->text, 1);
}

void text_lines_close(struct text_lines *lines)
{
    free(lines->reader);
    free(lines->text.items);
}

static void add_byte(struct text_lines *lines, uint32_t byte)
{
    if (lines->text.count < lines->text.room)
        lines->text.items[lines->text.count++] = (char)byte;
    else
        *LIST_ADD(lines->text) = (char)byte;
}

static void add_character(struct text_lines *lines, uint32_t character)
{
    if (character < 0x80 || lines->unit == 1) {
        add_byte(lines, character);
        return;
    }

    unsigned more = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;

    add_byte(lines, (0xff80u >> more & 0xff) | (character >> 6 * more & 0x3fu >> more));
    while (more-- > 0)
        add_byte(lines, 0x80 | (character >> 6 * more & 0x3f));
}

/* Returns the size of the character at `bytes`. */
static unsigned read_character(const struct text_lines *lines, const uint8_t *bytes, size_t size,
                               uint32_t *character)
{
    *character = unit_at(bytes, lines->unit, lines->big_endian);
    if (lines->unit == 2 && size >= 4 && (*character & 0xfc00) == 0xd800 &&
        (unit_at(bytes + 2, 2, lines->big_endian) & 0xfc00) == 0xdc00) {
        *character = 0x10000 + ((*character & 0x3ff) << 10 |
                                (unit_at(bytes + 2, 2, lines->big_endian) & 0x3ff));
        return 4;
    }
    if (lines->unit != 1 || *character < 0xc2)
        return lines->unit;
    /* A wide byte-order mark among narrow text, or a command of Telnet's. */
    if (size >= 2 && bytes[0] >= 0xfe && bytes[1] >= 0xf0) {
        *character = BYTE_ORDER_MARK;
        return 2;
    }
    /* Of UTF-8, only what is dropped or ends a line needs to be known. */
    if (size >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0) {
        *character = BYTE_ORDER_MARK;
        return 3;
    }
    if (size >= 3 && memcmp(bytes, "\xe2\x80", 2) == 0 && (bytes[2] & 0xfe) == 0xa8) {
        *character = '\n';
        return 3;
    }
    if (size >= 2 && bytes[0] == 0xc2 && bytes[1] == NEXT_LINE) {
        *character = '\n';
        return 2;
    }
    return 1;
}

static bool is_line_feed(const struct text_lines *lines, uint32_t character)
{
    return character == '\n' || character == LINE_SEPARATOR || character == PARAGRAPH_SEPARATOR ||
           (character == NEXT_LINE && lines->unit != 1);
}

bool text_lines_next(struct text_lines *lines)
{
    const uint8_t *bytes;
    size_t size;

    lines->current = lines->next;
    lines->text.count = 0;
    lines->is_unfinished = true;
    while ((size = blob_peek(lines->reader, lines->next.offset, 4, &bytes)) >= lines->unit) {
        uint32_t character;

        lines->next.offset += read_character(lines, bytes, size, &character);
        if (is_line_feed(lines, character) || character == '\r') {
            lines->next.line += character != '\r' || lines->counts_returns;
            lines->is_unfinished = false;
            break;
        }
        if (lines->next.offset - lines->current.offset > (uint64_t)LINE_SIZE_MAX * lines->unit)
            return fail_with(lines->reader->diagnostics,
                             "line %" PRIu64
                             " is longer than %u MiB, so this is no text that kymo reads",
                             lines->current.line, LINE_SIZE_MAX >> 20);
        /* Zeros come from a serial line at reset, and from UTF-16 appended to a narrow file. */
        if (character != 0 && character != BYTE_ORDER_MARK)
            add_character(lines, character);
    }
    add_byte(lines, 0);
    lines->text.count--;
    return lines->next.offset != lines->current.offset && lines->reader->diagnostics->error == NULL;
}
