#include "host/decode/live_stream.h"

#include "host/util/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void fail_to_store(struct live_stream *stream)
{
    fail_with(stream->diagnostics, "cannot hold what was received: %s", strerror(errno));
}

void live_stream_init(struct live_stream *stream, struct diagnostics *diagnostics)
{
    *stream = (struct live_stream){.diagnostics = diagnostics,
                                   .bytes.descriptor = memfd_create("kymo", MFD_CLOEXEC)};
    if (stream->bytes.descriptor < 0)
        fail_to_store(stream);
}

void live_stream_add(struct live_stream *stream, const uint8_t *bytes, size_t size)
{
    if (write_at(stream->bytes.descriptor, bytes, size, stream->bytes.size))
        stream->bytes.size += size;
    else
        fail_to_store(stream);
}

/* Returns where the header ends. Returns 0 if more of it may come, or with an error. */
static uint64_t try_header(struct recording *recording, bool is_last,
                           struct diagnostics *diagnostics)
{
    uint64_t size = recording->source.stream.size;
    struct diagnostics problems = {0};
    struct item_reader reader;
    uint64_t body = KYMO_STREAM_PREFIX_SIZE;

    if ((size < body && !is_last) || !read_prefix(recording, diagnostics))
        return 0;
    item_reader_init(&reader, &recording->source, recording->format, 1, &problems);

    bool is_read = read_header(recording, &reader, &body);
    bool has_ended = is_last || body + recording->format.size <= size;

    if (has_ended)
        diagnostics_take(diagnostics, &problems);
    if (!has_ended || !is_read)
        body = 0;
    else if (recording->is_kymo)
        body = check_header_block(&reader, body, !is_last, diagnostics);
    item_reader_free(&reader);
    diagnostics_free(&problems);
    return body;
}

static bool open_recording(struct live_stream *stream, bool is_last)
{
    struct recording *recording = allocate(1, sizeof *recording);

    recording->source.stream = (struct blob){dup(stream->bytes.descriptor), stream->bytes.size};
    recording->source.is_from_line = stream->is_from_line;
    recording->spill.descriptor = -1;
    recording->is_live = true;
    stream->framed =
        try_header(recording, is_last || stream->bytes.size > LIVE_BYTES_MAX, stream->diagnostics);
    if (stream->framed == 0) {
        recording_close(recording);
        return false;
    }
    stream->recording = recording;
    framing_init(&stream->framing, recording, &stream->reader, stream->diagnostics);
    live_merge_init(stream);
    return true;
}

static bool frame_new_bytes(struct live_stream *stream)
{
    uint64_t start = stream->framed;

    if (stream->recording->is_kymo)
        return frame_blocks(&stream->framing, &stream->framed);
    stream->framed =
        stream->bytes.size - (stream->bytes.size - start) % stream->recording->format.size;
    return frame_items(&stream->framing, start, stream->framed);
}

static void release_before(struct live_stream *stream, uint64_t offset)
{
    offset -= offset % WINDOW_SIZE;
    if (offset <= stream->released)
        return;
    if (fallocate(stream->bytes.descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  (off_t)stream->released, (off_t)(offset - stream->released)) != 0)
        fail_to_store(stream);
    stream->released = offset;
}

void live_stream_step(struct live_stream *stream, uint64_t wall_ns, bool is_last)
{
    if (stream->recording == NULL && !open_recording(stream, is_last))
        return;

    struct recording *recording = stream->recording;

    /* Each step has a new reader, as its cached windows do not expect the file to grow. */
    recording->source.stream.size = stream->bytes.size;
    item_reader_init(&stream->reader, &recording->source, recording->format, 2,
                     stream->diagnostics);
    stream->is_over = stream->is_over || !frame_new_bytes(stream);
    is_last |= stream->is_over;
    if (is_last)
        finish_listed_name(&stream->framing);
    settle_figures(&recording->metadata.figures);
    release_before(stream, live_merge_step(stream, wall_ns, is_last));
    item_reader_free(&stream->reader);
}

void live_stream_free(struct live_stream *stream)
{
    live_merge_free(stream);
    free(stream->framing.processors);
    recording_close(stream->recording);
    blob_close(&stream->bytes);
}
