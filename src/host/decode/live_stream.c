#include "host/decode/live_stream.h"

#include "host/decode/header.h"
#include "host/util/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Past this many bytes, items stop waiting for an anchor, and a header for its end. */
#define BYTES_HELD_MAX (UINT64_C(16) << 20)

/* Version 9's next chunk can show that the last was overwritten, but a silent one has no next. */
#define NEXT_CHUNK_NS (LIVE_LAG_NS / 2)

static void cannot_hold(struct live_stream *stream)
{
    fail_with(stream->diagnostics, "cannot hold what was received: %s", strerror(errno));
}

void live_stream_init(struct live_stream *stream, struct diagnostics *diagnostics)
{
    *stream = (struct live_stream){.diagnostics = diagnostics,
                                   .bytes.descriptor = memfd_create("kymo", MFD_CLOEXEC)};
    if (stream->bytes.descriptor < 0)
        cannot_hold(stream);
}

void live_stream_add(struct live_stream *stream, const uint8_t *bytes, size_t size)
{
    if (write_at(stream->bytes.descriptor, bytes, size, stream->bytes.size))
        stream->bytes.size += size;
    else
        cannot_hold(stream);
}

/* Returns where the header ends, or 0 if more of it may come, or with an error. */
static uint64_t try_header(struct recording *recording, bool is_last,
                           struct diagnostics *diagnostics)
{
    uint64_t size = recording->source.stream.size;
    struct diagnostics problems = {0};
    struct item_reader reader;
    struct framing framing = {
        .recording = recording, .reader = &reader, .diagnostics = diagnostics, .is_live = !is_last};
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
        body = check_header_block(&framing, body);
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
        try_header(recording, is_last || stream->bytes.size > BYTES_HELD_MAX, stream->diagnostics);
    if (stream->framed == 0) {
        recording_close(recording);
        return false;
    }
    stream->recording = recording;
    stream->framing = (struct framing){
        .recording = recording,
        .reader = &stream->reader,
        .diagnostics = stream->diagnostics,
        .processors = allocate(recording->processor_count, sizeof *stream->framing.processors),
        .processor = NO_INDEX,
        .is_live = true,
    };
    live_merge_init(&stream->merge, recording);
    return true;
}

static bool frame_new_bytes(struct live_stream *stream)
{
    uint64_t start = stream->framed;

    if (stream->recording->is_kymo)
        return frame_blocks_from(&stream->framing, &stream->framed);
    stream->framed =
        stream->bytes.size - (stream->bytes.size - start) % stream->recording->format.size;
    return frame_items(&stream->framing, start, stream->framed);
}

/* Returns the offset of the first byte that the processor still needs. */
static uint64_t advance_lane(struct live_stream *stream, uint32_t processor, uint64_t wall_ns,
                             bool is_last)
{
    struct processor_framing *framing = &stream->framing.processors[processor];
    struct live_lane *live = &stream->merge.lanes[processor];
    bool is_urgent = is_last || stream->framed - stream->forgotten > BYTES_HELD_MAX;

    if (live->heard_items != framing->items) {
        live->heard_items = framing->items;
        live->heard_ns = wall_ns;
    }
    if (framing->created.continues_at < framing->items)
        finish_created_name(&stream->framing, &framing->created);
    if (is_urgent || stream->recording->version != 9 || wall_ns - live->heard_ns >= NEXT_CHUNK_NS)
        release_extent(&stream->framing, processor);
    live_lane_advance(live, stream->recording, processor, &stream->reader, wall_ns, is_urgent);
    /* Half an anchor that is never completed must not keep all the bytes after it. */
    if (is_urgent && live->waiting.count != 0 &&
        live->waiting.items[0].offset + BYTES_HELD_MAX < stream->framed) {
        live->waiting.count = live->searched = 0;
        live->ends_in_low = false;
    }
    return live->waiting.count != 0   ? live->waiting.items[0].offset
           : framing->held.count != 0 ? framing->held.offset
                                      : stream->framed;
}

static void forget_before(struct live_stream *stream, uint64_t offset)
{
    offset -= offset % WINDOW_SIZE;
    if (offset <= stream->forgotten)
        return;
    if (fallocate(stream->bytes.descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  (off_t)stream->forgotten, (off_t)(offset - stream->forgotten)) != 0)
        cannot_hold(stream);
    stream->forgotten = offset;
}

void live_stream_step(struct live_stream *stream, uint64_t wall_ns, bool is_last)
{
    if (stream->recording == NULL && !open_recording(stream, is_last))
        return;

    struct recording *recording = stream->recording;

    /* A new reader each time, as its windows do not expect the file to grow. */
    recording->source.stream.size = stream->bytes.size;
    item_reader_init(&stream->reader, &recording->source, recording->format, 2,
                     stream->diagnostics);
    stream->is_over = stream->is_over || !frame_new_bytes(stream);
    is_last |= stream->is_over;
    if (is_last)
        finish_listed_name(&stream->framing);
    settle_figures(&recording->metadata.figures);

    uint64_t needed = stream->framed;

    for (uint32_t i = 0; i < recording->processor_count; i++) {
        uint64_t offset = advance_lane(stream, i, wall_ns, is_last);

        needed = offset < needed ? offset : needed;
    }
    /* Every list of extents is empty again. */
    recording->spill.size = 0;
    item_reader_free(&stream->reader);
    forget_before(stream, needed);
    live_merge_advance(&stream->merge, wall_ns, is_last);
}

void live_stream_free(struct live_stream *stream)
{
    live_merge_free(&stream->merge);
    free(stream->framing.processors);
    recording_close(stream->recording);
    blob_close(&stream->bytes);
}
