#include "host/run/flight_stream.h"

#include "format/region_stream.h"
#include "host/base/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define BRIEF_ITEMS 256u

struct output {
    struct blob blob;
    struct kymo_cursor *cursor;
    struct diagnostics *diagnostics;
    uint8_t buffer[BLOB_BUFFER_SIZE];
};

typedef bool part_writer(const struct kymo_region_view *view, struct kymo_cursor *cursor);

static void flush(struct output *output)
{
    struct kymo_stream_writer *writer = &output->cursor->writer;

    kymo_stream_sync(writer);

    size_t size = (size_t)(writer->next - output->buffer);

    if (!write_at(output->blob.descriptor, output->buffer, size, output->blob.size))
        give_up(output->diagnostics, "cannot hold the recording: %s", strerror(errno));
    output->blob.size += size;
    writer->next = output->buffer;
}

static void write_part(struct output *output, part_writer *write,
                       const struct kymo_region_view *view)
{
    while (!write(view, output->cursor))
        flush(output);
}

static void write_excerpts(struct output *output, const struct image *image)
{
    struct kymo_region_view scratch;
    void *memory = allocate(1, image->frozen.size);

    kymo_region_format(&scratch, memory, &image->frozen.shape);
    for (size_t i = 0; i < image->excerpts.list.count; i++) {
        const struct excerpt *excerpt = &image->excerpts.list.items[i];

        if (excerpt->length_ns <= image->settings->stall_ns)
            continue;
        lay_out_excerpt(excerpt, &image->frozen, &scratch);
        write_part(output, kymo_stream_rings, &scratch);
    }
    free(memory);
}

static void write_all_notes(struct output *output, const struct note_list *list)
{
    for (struct note_list left = copy_notes(list); !write_notes(&left, &output->cursor->writer);)
        flush(output);
}

struct blob write_flight_stream(const struct image *image, bool is_brief)
{
    const struct kymo_region_view *frozen = &image->frozen;
    struct output *output = allocate(1, sizeof *output);
    struct kymo_cursor *cursor = allocate(1, kymo_region_cursor_size(frozen));

    /* In memory, as its size is bounded, and a full disk may be what went wrong. */
    output->blob.descriptor = memfd_create("kymo", MFD_CLOEXEC);
    output->cursor = cursor;
    output->diagnostics = image->settings->diagnostics;
    if (output->blob.descriptor < 0)
        give_up_for_errno(output->diagnostics, "cannot hold the recording");
    kymo_region_cursor_init(frozen, cursor);
    cursor->writer.next = output->buffer;
    cursor->writer.end = output->buffer + sizeof output->buffer;
    write_part(output, kymo_stream_names, frozen);
    if (is_brief)
        kymo_region_cursor_bound(frozen, cursor, BRIEF_ITEMS);
    else if (image->excerpts.list.count != 0)
        write_excerpts(output, image);
    write_part(output, kymo_stream_rings, frozen);
    write_all_notes(output, &image->notes);
    write_part(output, kymo_stream_totals, frozen);
    flush(output);

    struct blob blob = output->blob;

    free(cursor);
    free(output);
    return blob;
}
