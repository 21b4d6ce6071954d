#include "host/util/files.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

ssize_t read_at(int descriptor, void *buffer, size_t size, uint64_t offset)
{
    size_t done = 0;

    while (done < size) {
        ssize_t got = pread(descriptor, (char *)buffer + done, size - done, (off_t)(offset + done));

        if (got == 0)
            break;
        if (got > 0)
            done += (size_t)got;
        else if (errno != EINTR)
            return -1;
    }
    return (ssize_t)done;
}

bool write_at(int descriptor, const void *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t put =
            pwrite(descriptor, (const char *)bytes + done, size - done, (off_t)(offset + done));

        if (put >= 0)
            done += (size_t)put;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

static const char *spill_folder(void)
{
    const char *folder = getenv("TMPDIR");

    return folder != NULL && folder[0] != '\0' ? folder : "/tmp";
}

static bool spill_failed(struct diagnostics *diagnostics)
{
    return fail_with(diagnostics,
                     "cannot write a temporary file in %s: %s; TMPDIR picks another place",
                     spill_folder(), strerror(errno));
}

int open_spill_file(struct diagnostics *diagnostics)
{
    char *path = format_text("%s/kymo-XXXXXX", spill_folder());
    int descriptor = mkostemp(path, O_CLOEXEC);

    if (descriptor < 0)
        spill_failed(diagnostics);
    else
        unlink(path);
    free(path);
    return descriptor;
}

bool write_spill(int descriptor, const void *bytes, size_t size, uint64_t offset,
                 struct diagnostics *diagnostics)
{
    return write_at(descriptor, bytes, size, offset) || spill_failed(diagnostics);
}

void configure_own_process(void)
{
    /* A write past the file size limit then fails with an error, and kymo can clean up. */
    signal(SIGXFSZ, SIG_IGN);
    /* Some systems set this for everyone, and libdw would then send build ids to a server. */
    unsetenv("DEBUGINFOD_URLS");
}

/* Readers often step back a little. */
#define LOOK_BACK (BLOB_BUFFER_SIZE / 16)

void blob_close(struct blob *blob)
{
    if (blob->descriptor >= 0)
        close(blob->descriptor);
    *blob = (struct blob){-1, 0};
}

struct blob_reader *blob_reader_open(struct blob blob, struct diagnostics *diagnostics)
{
    struct blob_reader *reader = allocate(1, sizeof *reader);

    reader->blob = blob;
    reader->diagnostics = diagnostics;
    return reader;
}

size_t blob_peek(struct blob_reader *reader, uint64_t offset, size_t least, const uint8_t **bytes)
{
    uint64_t end = reader->start + reader->size;

    *bytes = reader->buffer;
    if (offset >= reader->blob.size || reader->diagnostics->error != NULL)
        return 0;
    if (offset < reader->start || offset >= end ||
        (offset + least > end && end < reader->blob.size)) {
        uint64_t start = offset > LOOK_BACK ? offset - LOOK_BACK : 0;
        size_t size = reader->blob.size - start < BLOB_BUFFER_SIZE
                          ? (size_t)(reader->blob.size - start)
                          : BLOB_BUFFER_SIZE;
        ssize_t got = read_at(reader->blob.descriptor, reader->buffer, size, start);

        if (got != (ssize_t)size)
            return fail_with(reader->diagnostics, "cannot read: %s",
                             got < 0 ? strerror(errno) : "the file shrank meanwhile");
        reader->start = start;
        reader->size = size;
    }
    *bytes += offset - reader->start;
    return (size_t)(reader->start + reader->size - offset);
}

struct blob_writer *blob_writer_open(struct diagnostics *diagnostics)
{
    struct blob_writer *writer = allocate(1, sizeof *writer);

    writer->blob.descriptor = open_spill_file(diagnostics);
    writer->diagnostics = diagnostics;
    return writer;
}

bool append_hole(int descriptor, const uint8_t *bytes, size_t size, uint64_t end)
{
    return size != 0 && bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0 &&
           ftruncate(descriptor, (off_t)(end + size)) == 0;
}

static void flush(struct blob_writer *writer)
{
    int descriptor = writer->blob.descriptor;
    uint64_t end = writer->blob.size - writer->buffered;

    if (writer->diagnostics->error == NULL &&
        !append_hole(descriptor, writer->buffer, writer->buffered, end))
        write_spill(descriptor, writer->buffer, writer->buffered, end, writer->diagnostics);
    writer->buffered = 0;
}

void blob_write(struct blob_writer *writer, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        size_t room = sizeof writer->buffer - writer->buffered;
        size_t part = size - done < room ? size - done : room;

        memcpy(writer->buffer + writer->buffered, (const uint8_t *)bytes + done, part);
        writer->buffered += part;
        writer->blob.size += part;
        done += part;
        if (part == room)
            flush(writer);
    }
}

struct blob blob_writer_finish(struct blob_writer *writer)
{
    struct blob blob = writer->blob;

    flush(writer);
    free(writer);
    return blob;
}
