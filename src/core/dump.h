/* A region as the text of a fatal dump. A port gives the memory, and defines kymo_dump. */
#ifndef KYMO_CORE_DUMP_H
#define KYMO_CORE_DUMP_H

#include "core/deflate.h"
#include "format/region_stream.h"

#include <kymo/dump.h>

#define KYMO_DUMP_LINE_DIGITS 76u

struct kymo_dumper {
    /* The caller sets these. The cursor is new, and bounded. */
    const struct kymo_region_view *view;
    struct kymo_cursor *cursor;
    /* Large enough for the longest note, with its items' overhead. */
    void *buffer;
    size_t buffer_size;
    /* NULL for plain Base64. */
    struct kymo_deflater *deflater;
    kymo_write_function *write;
    void *context;

    /* These begin as zeros. */
    int result;
    uint32_t bits;
    uint32_t bit_count;
    uint32_t digits;
    char line[KYMO_DUMP_LINE_DIGITS + 1];
};

static inline bool kymo_is_dump_format(size_t format)
{
    return format == KYMO_DUMP_BASE64 || format == KYMO_DUMP_ZLIB;
}

int kymo_write_dump(struct kymo_dumper *dumper);

/*
 * kymo_write_dump in steps, for a caller that has its own bytes. Of the fields that the caller
 * sets, these use only `write` and `context`.
 */
#define KYMO_DUMP_MARKER(edge, kind) "*** " edge " OF RECORDS BASE64" kind " ***\n"

void kymo_dump_begin(struct kymo_dumper *dumper, const char *marker);
void kymo_dump_byte(void *context, uint8_t byte);
int kymo_dump_end(struct kymo_dumper *dumper, const char *marker);

#endif
