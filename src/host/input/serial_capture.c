#include "host/input/serial_capture.h"

#include "format/note.h"
#include "host/input/serial_line.h"
#include "host/region/memory_image.h"

#include <inttypes.h>
#include <stdlib.h>

#define DUMP_MARKER "BEGIN OF RECORDS BASE64"

/* Most streams show within their first two blocks that they are not firmware's. */
#define FIRST_READ_SIZE 1024u

struct serial_copy {
    struct serial_line line;
    /* NULL until there is something to write. */
    struct blob_writer *writer;
    struct diagnostics problems;
    /* The one boot to keep, or 0 for all. */
    uint64_t only;
};

static void write_boot(void *context, const uint8_t *bytes, size_t size)
{
    struct serial_copy *copy = context;

    if (copy->only != 0 && copy->only != copy->line.boots)
        return;
    if (copy->writer == NULL)
        copy->writer = blob_writer_open(&copy->problems);
    blob_write(copy->writer, bytes, size);
}

/* A stream that has its header and promises an end is a recording, which is read as it is. */
static bool is_other_stream(const struct serial_line *line, uint64_t offset)
{
    return (!line->has_blocks && offset >= BLOB_BUFFER_SIZE) ||
           (line->boots <= 1 && line->boot.has_identity && line->boot.offset < FIRST_READ_SIZE &&
            (line->boot.identity.flags & KYMO_STREAM_HAS_END));
}

/* Returns false as soon as the input is known not to be firmware's stream. */
static bool copy_serial(struct serial_copy *copy, const struct source *source, bool has_prefix)
{
    struct blob_reader *reader = blob_reader_open(source->stream, &copy->problems);
    const uint8_t *bytes;
    bool is_serial = true;

    for (uint64_t offset = 0, size;
         is_serial && (size = blob_peek(reader, offset, 1, &bytes)) != 0;) {
        size = offset == 0 && size > FIRST_READ_SIZE ? FIRST_READ_SIZE : size;
        serial_line_add(&copy->line, bytes, (size_t)size);
        offset += size;
        is_serial = !copy->line.is_foreign && !(has_prefix && is_other_stream(&copy->line, offset));
    }
    free(reader);
    if (is_serial)
        serial_line_end(&copy->line, source->was_stopped);
    return is_serial;
}

static bool has_dump(struct blob bytes, struct diagnostics *diagnostics)
{
    const size_t length = strlen(DUMP_MARKER);
    struct blob_reader *reader = blob_reader_open(bytes, diagnostics);
    const uint8_t *window;
    bool is_found = false;

    for (uint64_t offset = 0, size;
         !is_found && (size = blob_peek(reader, offset, length, &window)) >= length;
         offset += size - length + 1)
        is_found = memmem(window, (size_t)size, DUMP_MARKER, length) != NULL;
    free(reader);
    return is_found;
}

enum serial_result read_serial_capture(struct source *source, bool has_prefix,
                                       const struct source_choice *choice,
                                       struct diagnostics *diagnostics)
{
    struct serial_copy copy = {.line = {write_boot, &copy, choice->dump != 0 ? choice->dump : 1,
                                        .diagnostics = &copy.problems},
                               .only = choice->dump};
    bool is_serial = copy_serial(&copy, source, has_prefix);
    struct blob streams =
        copy.writer != NULL ? blob_writer_finish(copy.writer) : (struct blob){.descriptor = -1};
    enum serial_result kind = !is_serial || !copy.line.has_blocks ? SERIAL_NOT_FOUND
                              : copy.line.boots == 0              ? SERIAL_WITHOUT_NOTE
                                                                  : SERIAL_WAS_READ;

    /* A memory image also has blocks, in the buffer that the target last fetched into. */
    if (kind == SERIAL_WAS_READ &&
        search_for_region(source->stream, 0, diagnostics).kind != REGION_NONE)
        kind = SERIAL_NOT_FOUND;
    if (kind == SERIAL_WAS_READ && has_dump(source->stream, diagnostics)) {
        if (choice->dump != 0)
            kind = SERIAL_HAS_WANTED_DUMP;
        warn_user(&copy.problems, "this is the live stream; the input also has a dump, which "
                                  "--dump 1 reads");
    }
    if (kind == SERIAL_WAS_READ) {
        if (choice->dump > copy.line.boots)
            fail_with(diagnostics, "there is no boot %" PRIu64 "; the stream has %" PRIu64,
                      choice->dump, copy.line.boots);
        diagnostics_take(diagnostics, &copy.problems);
        blob_close(&source->stream);
        source->stream = streams;
        source->is_from_line = true;
    } else {
        blob_close(&streams);
    }
    diagnostics_free(&copy.problems);
    serial_line_free(&copy.line);
    return kind;
}
