#include "host/export/saved_stream.h"

#include "host/export/output_file.h"
#include "host/util/files.h"

#include <stdlib.h>
#include <sys/xattr.h>
#include <unistd.h>

/* An RTEMS stream has no place to say who saved it. */
#define OWN_ATTRIBUTE "user.kymo"

static struct {
    int descriptor;
    struct diagnostics *diagnostics;
} saved;

static bool is_saved_stream(const char *path, const uint8_t *start, size_t size)
{
    const char *extension = strrchr(path, '.');

    return size >= KYMO_STREAM_PREFIX_SIZE && may_begin_stream(start, KYMO_STREAM_PREFIX_SIZE) &&
           ((extension != NULL && strcmp(extension, ".kymo") == 0) ||
            getxattr(path, OWN_ATTRIBUTE, NULL, 0) >= 0);
}

int saved_stream_begin(const char *path, const char *source_name, struct diagnostics *diagnostics)
{
    saved.diagnostics = diagnostics;
    saved.descriptor = output_file_begin(path, source_name, is_saved_stream, diagnostics);
    return saved.descriptor;
}

static bool copy_stream(struct blob stream)
{
    struct blob_reader *reader = blob_reader_open(stream, saved.diagnostics);
    const uint8_t *bytes;
    bool written = true;

    for (uint64_t offset = 0, size; written && (size = blob_peek(reader, offset, 1, &bytes)) != 0;
         offset += size)
        written = write_at(saved.descriptor, bytes, (size_t)size, offset) || output_file_failed();
    free(reader);
    return saved.diagnostics->error == NULL;
}

static bool finish_file(uint64_t size)
{
    fsetxattr(saved.descriptor, OWN_ATTRIBUTE, "", 0, 0);
    return (ftruncate(saved.descriptor, (off_t)size) == 0 && fsync(saved.descriptor) == 0) ||
           output_file_failed();
}

static bool fill_file(const struct recording *recording)
{
    struct blob stream = recording->source.stream;
    struct stat own;
    struct stat source;

    /* Not the part of an item or a block in which a capture happened to stop. */
    stream.size = recording->whole_size;
    if (fstat(saved.descriptor, &own) != 0 || fstat(stream.descriptor, &source) != 0)
        return output_file_failed();
    if (!is_same_file(&own, &source) && !copy_stream(stream))
        return false;
    if (recording->stopped_in_chunk) {
        uint8_t remark[ITEM_SIZE_MAX];
        kymo_event overflow = event_in_version(recording->version, KYMO_EVENT_PER_CPU_OVERFLOW);

        put_item(recording->format, remark,
                 (struct item){kymo_item_word(overflow, REMARK_CAPTURE_ENDS), 0});
        if (!write_at(saved.descriptor, remark, recording->format.size, stream.size))
            return output_file_failed();
        stream.size += recording->format.size;
    }
    return finish_file(stream.size);
}

bool saved_stream_end(const struct recording *recording)
{
    return output_file_end(recording != NULL && fill_file(recording));
}

bool can_save_stream(const char *path, struct diagnostics *diagnostics)
{
    bool can = saved_stream_begin(path, "", diagnostics) >= 0;

    saved_stream_end(NULL);
    return can;
}

bool save_whole_stream(const char *path, struct blob stream, struct diagnostics *diagnostics)
{
    return output_file_end(saved_stream_begin(path, "", diagnostics) >= 0 && copy_stream(stream) &&
                           finish_file(stream.size));
}
