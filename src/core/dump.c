#include "core/dump.h"

#include "core/errors.h"
#include "format/note.h"

static void write_text(struct kymo_dumper *dumper, const char *text, size_t size)
{
    if (dumper->result == 0)
        dumper->result = dumper->write(dumper->context, text, size);
}

static void write_marker(struct kymo_dumper *dumper, const char *marker)
{
    write_text(dumper, marker, kymo_text_length(marker, KYMO_DUMP_LINE_DIGITS));
}

static void end_line(struct kymo_dumper *dumper)
{
    dumper->line[dumper->digits] = '\n';
    write_text(dumper, dumper->line, dumper->digits + 1);
    dumper->digits = 0;
}

__attribute__((noinline)) static void add_digit(struct kymo_dumper *dumper, uint32_t value)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

    if (dumper->digits == KYMO_DUMP_LINE_DIGITS)
        end_line(dumper);
    dumper->line[dumper->digits++] = digits[value % 64];
}

void kymo_dump_byte(void *context, uint8_t byte)
{
    struct kymo_dumper *dumper = context;

    dumper->bits = dumper->bits << 8 | byte;
    for (dumper->bit_count += 8; dumper->bit_count >= 6; dumper->bit_count -= 6)
        add_digit(dumper, dumper->bits >> (dumper->bit_count - 6));
}

void kymo_dump_begin(struct kymo_dumper *dumper, const char *marker)
{
    /* The program may have died in the middle of a line. */
    end_line(dumper);
    write_marker(dumper, marker);
}

int kymo_dump_end(struct kymo_dumper *dumper, const char *marker)
{
    if (dumper->bit_count != 0)
        add_digit(dumper, dumper->bits << (6 - dumper->bit_count));
    while (dumper->digits % 4 != 0)
        dumper->line[dumper->digits++] = '=';
    end_line(dumper);
    write_marker(dumper, marker);
    return dumper->result;
}

static void add_stream(struct kymo_dumper *dumper)
{
    const uint8_t *bytes = dumper->buffer;

    while (dumper->result == 0) {
        ptrdiff_t size =
            kymo_region_stream(dumper->view, dumper->cursor, dumper->buffer, dumper->buffer_size);

        if (size <= 0) {
            dumper->result = size < 0 ? -KYMO_ENOBUFS : 0;
            return;
        }
        if (dumper->deflater != NULL)
            kymo_deflate_add(dumper->deflater, bytes, (size_t)size);
        for (ptrdiff_t i = 0; dumper->deflater == NULL && i < size; i++)
            kymo_dump_byte(dumper, bytes[i]);
    }
}

int kymo_write_dump(struct kymo_dumper *dumper)
{
    bool is_zlib = dumper->deflater != NULL;

    kymo_dump_begin(dumper,
                    is_zlib ? KYMO_DUMP_MARKER("BEGIN", " ZLIB") : KYMO_DUMP_MARKER("BEGIN", ""));
    if (is_zlib)
        kymo_deflate_begin(dumper->deflater, kymo_dump_byte, dumper);
    add_stream(dumper);
    if (is_zlib)
        kymo_deflate_end(dumper->deflater);
    return kymo_dump_end(dumper,
                         is_zlib ? KYMO_DUMP_MARKER("END", " ZLIB") : KYMO_DUMP_MARKER("END", ""));
}
