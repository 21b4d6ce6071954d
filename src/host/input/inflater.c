#include "host/input/inflater.h"

#include "host/region/item_format.h"

#include <inttypes.h>
#include <stdlib.h>

/* The largest window, and either header. */
#define ZLIB_OR_GZIP (15 + 32)

void inflater_init(struct inflater *inflater, struct blob_writer *out)
{
    *inflater = (struct inflater){.out = out};
    require_memory(inflateInit2(&inflater->stream, ZLIB_OR_GZIP) == Z_OK ? inflater : NULL);
}

void inflater_free(struct inflater *inflater)
{
    inflateEnd(&inflater->stream);
}

size_t inflater_feed(struct inflater *inflater, const uint8_t *bytes, size_t size)
{
    z_stream *stream = &inflater->stream;
    uint8_t out[16 << 10];

    stream->next_in = bytes;
    stream->avail_in = (unsigned)size;
    stream->avail_out = 0;
    while (inflater->state == INFLATING && stream->avail_out == 0) {
        stream->next_out = out;
        stream->avail_out = sizeof out;

        int status = inflate(stream, Z_NO_FLUSH);

        require_memory(status != Z_MEM_ERROR ? stream : NULL);
        if (inflater->out != NULL)
            blob_write(inflater->out, out, sizeof out - stream->avail_out);
        if (status != Z_OK && status != Z_BUF_ERROR)
            inflater->state = status == Z_STREAM_END ? INFLATED : INFLATION_FAILED;
    }
    stream->next_out = NULL;
    return size - stream->avail_in;
}

bool inflater_would_end(struct inflater *inflater, const uint8_t *bytes, size_t size)
{
    struct inflater trial = {.state = inflater->state};

    require_memory(inflateCopy(&trial.stream, &inflater->stream) == Z_OK ? inflater : NULL);
    inflater_feed(&trial, bytes, size);
    inflater_free(&trial);
    return trial.state == INFLATED;
}

bool may_inflate_to_stream(const uint8_t *bytes, size_t size)
{
    uint8_t out[KYMO_STREAM_PREFIX_SIZE];
    struct inflater trial;

    /* The method is deflate, and the two bytes of the header are a multiple of 31. */
    if (size < 2 || (bytes[0] & 0x8f) != Z_DEFLATED || (bytes[0] << 8 | bytes[1]) % 31 != 0)
        return false;
    inflater_init(&trial, NULL);
    trial.stream.next_in = bytes;
    trial.stream.avail_in = (unsigned)size;
    trial.stream.next_out = out;
    trial.stream.avail_out = sizeof out;

    int status = inflate(&trial.stream, Z_NO_FLUSH);
    size_t produced = sizeof out - trial.stream.avail_out;

    inflater_free(&trial);
    if (produced == sizeof out)
        return may_begin_stream(out, produced);
    return (status == Z_OK || status == Z_BUF_ERROR) && may_begin_stream(out, produced);
}

bool is_gzip(const uint8_t *bytes, size_t size)
{
    return size >= 3 && bytes[0] == 0x1f && bytes[1] == 0x8b && bytes[2] == Z_DEFLATED;
}

struct blob inflate_blob(struct blob packed, bool may_be_cut, struct diagnostics *diagnostics)
{
    struct blob_reader *reader = blob_reader_open(packed, diagnostics);
    struct inflater inflater;
    const uint8_t *bytes;
    uint64_t offset = 0;

    inflater_init(&inflater, blob_writer_open(diagnostics));
    for (size_t size; (size = blob_peek(reader, offset, 3, &bytes)) != 0;) {
        /* Files that were gzipped one by one and joined. */
        if (inflater.state == INFLATED && is_gzip(bytes, size) &&
            inflateReset(&inflater.stream) == Z_OK)
            inflater.state = INFLATING;
        if (inflater.state != INFLATING)
            break;
        offset += inflater_feed(&inflater, bytes, size);
    }
    if (inflater.state == INFLATION_FAILED)
        warn_damage(
            diagnostics,
            "byte %" PRIu64
            ": the compressed file is damaged here or before, so events may be wrong or missing",
            offset);
    else if (inflater.state == INFLATING && !may_be_cut)
        warn_damage(diagnostics, "byte %" PRIu64 ": the compressed file is cut short", offset);
    else if (offset < packed.size)
        warn_user(diagnostics, "byte %" PRIu64 ": what follows the compressed data is not read",
                  offset);
    inflater_free(&inflater);
    free(reader);
    return blob_writer_finish(inflater.out);
}
