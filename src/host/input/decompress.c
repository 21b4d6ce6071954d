/*
 * libarchive reads zstd, xz and lz4. gzip is left to zlib, which dumps need anyway, because
 * libarchive does not verify gzip's checksum and discards the last 64 KiB before a cut.
 */
#include "host/input/decompress.h"

#include "host/region/item_format.h"
#include "host/util/library.h"
#include "sonames.h"

#include <archive.h>
#include <inttypes.h>
#include <stdlib.h>

#define ZLIB_CONST
#include <zlib.h>

/* For inflateInit2: the largest window, and either zlib's header or gzip's. */
#define ZLIB_OR_GZIP (15 + 32)

/* zlib's format has no magic number, so this many bytes must inflate without an error. */
#define ZLIB_PROOF_SIZE 32u

#define ARCHIVE_FUNCTIONS(each)                                                                    \
    each(archive_read_, new) each(archive_read_, support_filter_zstd)                              \
        each(archive_read_, support_filter_xz) each(archive_read_, support_filter_lz4)             \
            each(archive_read_, support_format_raw) each(archive_read_, support_format_empty)      \
                each(archive_read_, open) each(archive_read_, next_header)                         \
                    each(archive_read_, data_block) each(archive_read_, free)

static struct {
    ARCHIVE_FUNCTIONS(LIBRARY_POINTER)
} libarchive;

static const struct archive_format {
    const char *name;
    char magic[4];
    int (**enable)(struct archive *archive);
} archive_formats[] = {
    {"zstd", {'\x28', '\xb5', '\x2f', '\xfd'}, &libarchive.support_filter_zstd},
    /* pzstd begins with a skippable frame. */
    {"zstd", {'\x50', '\x2a', '\x4d', '\x18'}, &libarchive.support_filter_zstd},
    {"xz", {'\xfd', '7', 'z', 'X'}, &libarchive.support_filter_xz},
    {"lz4", {'\x04', '\x22', '\x4d', '\x18'}, &libarchive.support_filter_lz4},
};

struct archive_input {
    struct blob_reader *reader;
    uint64_t offset;
    bool reached_end;
};

static bool is_gzip(const uint8_t *bytes, size_t size)
{
    return size >= 3 && bytes[0] == 0x1f && bytes[1] == 0x8b && bytes[2] == Z_DEFLATED;
}

static void start_inflating(z_stream *stream)
{
    *stream = (z_stream){0};
    require_memory(inflateInit2(stream, ZLIB_OR_GZIP) == Z_OK ? stream : NULL);
}

struct decompressed inflate_blob(struct blob input, struct diagnostics *diagnostics)
{
    struct blob_reader *reader = blob_reader_open(input, diagnostics);
    struct blob_writer *writer = blob_writer_open(diagnostics);
    uint64_t offset = 0;
    int status = Z_OK;
    uint8_t out[16 << 10];
    z_stream stream;

    start_inflating(&stream);
    while (status == Z_OK || status == Z_STREAM_END) {
        size_t size = blob_peek(reader, offset, 3, &stream.next_in);

        /* A gzip file may be several that were concatenated. */
        if (status == Z_STREAM_END &&
            (!is_gzip(stream.next_in, size) || inflateReset(&stream) != Z_OK))
            break;
        stream.avail_in = (unsigned)size;
        stream.next_out = out;
        stream.avail_out = sizeof out;
        status = inflate(&stream, Z_NO_FLUSH);
        require_memory(status != Z_MEM_ERROR ? reader : NULL);
        blob_write(writer, out, sizeof out - stream.avail_out);
        offset += size - stream.avail_in;
    }
    inflateEnd(&stream);
    free(reader);
    return (struct decompressed){blob_writer_finish(writer),
                                 status == Z_STREAM_END  ? DECOMPRESS_COMPLETE
                                 : status == Z_BUF_ERROR ? DECOMPRESS_CUT
                                                         : DECOMPRESS_DAMAGED,
                                 offset};
}

bool may_inflate_to_stream(const uint8_t *bytes, size_t size)
{
    uint8_t out[KYMO_STREAM_PREFIX_SIZE];
    z_stream stream;

    /* In zlib's header the method is deflate, and the two bytes are a multiple of 31. */
    if (size < 2 || (bytes[0] & 0x8f) != Z_DEFLATED || (bytes[0] << 8 | bytes[1]) % 31 != 0)
        return false;
    start_inflating(&stream);
    stream.next_in = bytes;
    stream.avail_in = (unsigned)size;
    stream.next_out = out;
    stream.avail_out = sizeof out;

    int status = inflate(&stream, Z_NO_FLUSH);

    inflateEnd(&stream);
    return (stream.avail_out == 0 || status == Z_OK || status == Z_BUF_ERROR) &&
           may_begin_stream(out, sizeof out - stream.avail_out);
}

static const struct archive_format *find_archive_format(const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < COUNT_OF(archive_formats); i++) {
        const struct archive_format *format = &archive_formats[i];

        if (size >= sizeof format->magic && memcmp(bytes, format->magic, sizeof format->magic) == 0)
            return format;
    }
    return NULL;
}

bool is_compressed_file(const uint8_t *bytes, size_t size)
{
    return is_gzip(bytes, size) || find_archive_format(bytes, size) != NULL ||
           (size >= ZLIB_PROOF_SIZE && may_inflate_to_stream(bytes, size));
}

static la_ssize_t read_input(struct archive *archive, void *context, const void **buffer)
{
    struct archive_input *input = context;
    const uint8_t *bytes;
    size_t size = blob_peek(input->reader, input->offset, 1, &bytes);

    (void)archive;
    *buffer = bytes;
    input->offset += size;
    input->reached_end = size == 0;
    return (la_ssize_t)size;
}

static struct decompressed read_archive(struct blob_reader *reader,
                                        const struct archive_format *format)
{
    static const char *const symbols[] = {ARCHIVE_FUNCTIONS(LIBRARY_SYMBOL) NULL};
    struct diagnostics *diagnostics = reader->diagnostics;

    if (!load_library(KYMO_SONAME_ARCHIVE, symbols, &libarchive,
                      "reading zstd, xz or lz4 needs libarchive", diagnostics))
        return (struct decompressed){.output.descriptor = -1};

    struct archive *archive = require_memory(libarchive.new());
    struct blob_writer *writer = blob_writer_open(diagnostics);
    struct archive_input input = {.reader = reader};
    struct archive_entry *entry;
    const void *block;
    size_t size;
    int status = ARCHIVE_FATAL;

    libarchive.support_format_raw(archive);
    libarchive.support_format_empty(archive);
    /* A libarchive that lacks the format returns ARCHIVE_WARN, and would run a program for it. */
    if ((*format->enable)(archive) != ARCHIVE_OK)
        fail_with(diagnostics, "this system's libarchive cannot read %s; decompress the file first",
                  format->name);
    else if (libarchive.open(archive, &input, NULL, read_input, NULL) == ARCHIVE_OK)
        status = libarchive.next_header(archive, &entry);
    while (status == ARCHIVE_OK && diagnostics->error == NULL &&
           (status = libarchive.data_block(archive, &block, &size, &(la_int64_t){0})) == ARCHIVE_OK)
        blob_write(writer, block, size);
    libarchive.free(archive);
    return (struct decompressed){blob_writer_finish(writer),
                                 status == ARCHIVE_EOF ? DECOMPRESS_COMPLETE
                                 : input.reached_end   ? DECOMPRESS_CUT
                                                       : DECOMPRESS_DAMAGED,
                                 input.offset};
}

struct blob decompress_file(struct blob file, bool may_be_cut, struct diagnostics *diagnostics)
{
    struct blob_reader *reader = blob_reader_open(file, diagnostics);
    const uint8_t *bytes;
    size_t size = blob_peek(reader, 0, 1, &bytes);
    const struct archive_format *format = find_archive_format(bytes, size);
    struct decompressed result =
        format != NULL ? read_archive(reader, format) : inflate_blob(file, diagnostics);

    free(reader);
    if (diagnostics->error != NULL)
        return result.output;
    if (result.status != DECOMPRESS_COMPLETE && result.output.size == 0)
        fail_with(diagnostics, "the compressed file is %s within its first block",
                  result.status == DECOMPRESS_CUT ? "cut short" : "damaged");
    else if (result.status == DECOMPRESS_DAMAGED)
        warn_damage(diagnostics,
                    "byte %" PRIu64 ": the compressed file is damaged here or before, so events "
                    "may be wrong or missing",
                    result.input_used);
    else if (result.status == DECOMPRESS_CUT && !may_be_cut)
        warn_damage(diagnostics, "byte %" PRIu64 ": the compressed file is cut short",
                    result.input_used);
    else if (result.input_used < file.size)
        warn_user(diagnostics, "byte %" PRIu64 ": what follows the compressed data is not read",
                  result.input_used);
    return result.output;
}
