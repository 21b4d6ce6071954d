#include "host/region/frozen_stream.h"

#include "format/region_stream.h"
#include "host/util/files.h"

#include <stdlib.h>
#include <sys/mman.h>

/* A 32-bit stream needs an overflow item for each 2^32 lost items, so the count is capped. */
#define LOST_32_BIT_ITEMS_MAX (UINT64_C(1) << 46)

struct frozen_stream {
    const struct kymo_region_view *frozen;
    struct blob blob;
    struct kymo_cursor *cursor;
    struct diagnostics *diagnostics;
    uint8_t buffer[BLOB_BUFFER_SIZE];
};

typedef bool part_writer(const struct kymo_region_view *view, struct kymo_cursor *cursor);

static bool flush(struct frozen_stream *stream)
{
    struct kymo_stream_writer *writer = &stream->cursor->writer;

    kymo_stream_sync(writer);

    size_t size = (size_t)(writer->next - stream->buffer);

    writer->next = stream->buffer;
    if (stream->blob.descriptor < 0 ||
        !write_at(stream->blob.descriptor, stream->buffer, size, stream->blob.size))
        return fail_with_errno(stream->diagnostics, "cannot hold a copy of the region");
    stream->blob.size += size;
    return size != 0;
}

static void write_part(struct frozen_stream *stream, part_writer *write,
                       const struct kymo_region_view *view)
{
    while (!write(view, stream->cursor) && flush(stream))
        continue;
}

static void limit_losses(const struct kymo_region_view *frozen, struct kymo_cursor *cursor)
{
    for (uint32_t i = 0; frozen->shape.word_size == 4 && i < frozen->shape.rings; i++) {
        uint64_t most = LOST_32_BIT_ITEMS_MAX / frozen->shape.rings;
        uint64_t oldest = kymo_ring_oldest(frozen, i);

        if (oldest > most && cursor->rings[i].next < oldest - most)
            cursor->rings[i].next = oldest - most;
    }
}

struct frozen_stream *frozen_stream_begin(const struct kymo_region_view *frozen,
                                          struct diagnostics *diagnostics)
{
    struct frozen_stream *stream = allocate(1, sizeof *stream);
    struct kymo_cursor *cursor = allocate(1, kymo_region_cursor_size(frozen));

    stream->frozen = frozen;
    stream->cursor = cursor;
    stream->diagnostics = diagnostics;
    /* The stream is kept in memory, since it is small and the disk may be full. */
    stream->blob.descriptor = memfd_create("kymo", MFD_CLOEXEC);
    kymo_region_cursor_init(frozen, cursor);
    limit_losses(frozen, cursor);
    cursor->writer.next = stream->buffer;
    cursor->writer.end = stream->buffer + sizeof stream->buffer;
    write_part(stream, kymo_stream_names, frozen);
    return stream;
}

void frozen_stream_add_events(struct frozen_stream *stream, const struct kymo_region_view *earlier)
{
    write_part(stream, kymo_stream_rings, earlier);
}

struct blob frozen_stream_end(struct frozen_stream *stream, const struct note_list *notes)
{
    struct note_list left = {0};

    if (notes != NULL)
        append_notes(&left, notes);
    write_part(stream, kymo_stream_rings, stream->frozen);
    while (!write_notes(&left, &stream->cursor->writer) && flush(stream))
        continue;
    write_part(stream, kymo_stream_totals, stream->frozen);
    flush(stream);

    struct blob blob = stream->blob;

    note_list_free(&left);
    free(stream->cursor);
    free(stream);
    return blob;
}
