#include "host/input/source.h"

#include "host/input/capture.h"
#include "host/input/connect.h"
#include "host/input/console_log.h"
#include "host/input/decompress.h"
#include "host/input/follow.h"
#include "host/input/serial_capture.h"
#include "host/input/serial_line.h"
#include "host/region/core_file.h"
#include "host/region/item_format.h"
#include "host/region/memory_image.h"
#include "host/region/run_regions.h"
#include "host/util/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* This many bytes are read to tell the kind of a file. zlib needs that many to give any output. */
#define PROBE_SIZE 1024u

/* Compression may be nested, such as gzip around zlib. */
#define COMPRESSION_LAYERS_MAX 3

static struct blob read_file(const char *name, const struct source_choice *choice,
                             bool *was_stopped, struct diagnostics *diagnostics)
{
    struct blob file = {strcmp(name, "-") == 0 ? dup(STDIN_FILENO)
                                               : open(name, O_RDONLY | O_CLOEXEC | O_NOCTTY),
                        0};
    struct stat status;

    if (file.descriptor < 0 || fstat(file.descriptor, &status) != 0) {
        fail_with(diagnostics, "cannot open: %s", strerror(errno));
    } else if (S_ISDIR(status.st_mode)) {
        fail_with(diagnostics, "it is a folder, and not a file");
    } else if (S_ISREG(status.st_mode) && status.st_size != 0 &&
               lseek(file.descriptor, 0, SEEK_CUR) == 0) {
        *was_stopped = choice->limit != 0 && choice->limit < (uint64_t)status.st_size;
        file.size = *was_stopped ? choice->limit : (uint64_t)status.st_size;
    } else {
        struct blob copy = capture(file.descriptor, false, choice, was_stopped, diagnostics);

        blob_close(&file);
        return copy;
    }
    return file;
}

struct blob open_text_file(const char *path, struct diagnostics *diagnostics)
{
    return read_file(path, &(struct source_choice){0}, &(bool){false}, diagnostics);
}

static void replace_stream(struct source *source, struct blob next)
{
    blob_close(&source->stream);
    source->stream = next;
}

static struct blob copy_process(const struct watch *watch, const struct source_choice *choice,
                                struct diagnostics *diagnostics)
{
    struct note_list notes = {0};

    if (choice->sampler != NULL)
        choice->sampler->sample_briefly(watch, choice, &notes);
    return watch_snapshot(watch, false, &notes, diagnostics);
}

/* Copies or follows the region, unless there is already an error. It always closes the watch. */
static void read_region(struct source *source, struct watch *watch,
                        const struct source_choice *choice, struct diagnostics *diagnostics)
{
    if (diagnostics->error == NULL)
        replace_stream(source, (choice->follows || choice->duration_ns != 0) &&
                                       is_live_ending(watch_ending(watch))
                                   ? follow_process(watch, choice, diagnostics)
                                   : copy_process(watch, choice, diagnostics));
    watch_close(watch);
}

/* If the first four bytes are not text, they are enough. The decoder reports a wrong magic number.
 */
static bool is_raw_stream(const uint8_t *bytes, size_t size)
{
    return size >= KYMO_STREAM_PREFIX_SIZE && bytes[0] >= '!'
               ? may_begin_stream(bytes, size)
               : may_begin_stream(bytes, size < 4 ? size : 4);
}

/* Memory is full of zeros and small numbers, and a log has few, even with noise. */
static bool is_mostly_text(const uint8_t *bytes, size_t size)
{
    size_t controls = 0;

    for (size_t i = 0; i < size; i++)
        controls += bytes[i] < '\t' || bytes[i] == 0xff;
    return controls <= size / 64;
}

/* Replaces the source with the dump in it. On failure the source stays as it was. */
static bool read_log(struct source *source, const struct source_choice *choice,
                     struct diagnostics *diagnostics)
{
    /* A dump that the capture ends in is cut short, unless the user asked for that with a limit. */
    bool may_be_cut = source->was_stopped && choice->limit != 0;
    uint64_t first_line;
    struct blob stream =
        read_console_log(source->stream, choice, may_be_cut, &first_line, diagnostics);

    if (diagnostics->error != NULL) {
        blob_close(&stream);
        return false;
    }
    replace_stream(source, stream);
    source->was_stopped = may_be_cut;
    source->first_line = first_line;
    return true;
}

/*
 * Reads a file that has no magic number, as a log or as a memory image. The likelier kind is tried
 * first, which saves a pass. Returns true if it was an image, which is now a stream.
 */
static bool read_log_or_image(struct source *source, const uint8_t *probe, size_t size,
                              const struct source_choice *choice, struct diagnostics *diagnostics)
{
    bool is_text = is_mostly_text(probe, size) && !is_raw_stream(probe, size);
    struct found_region found = {0};
    struct diagnostics as_log = {0};

    if (!is_text)
        found = search_for_region(source->stream, 0, diagnostics);
    if (found.kind == REGION_NONE && is_elf(probe, size))
        return fail_with(diagnostics, "it is an ELF file but not a core file, so it holds no "
                                      "recording; -e takes a program, for its symbols");
    if (!is_whole_region(&found) || !found.is_consistent) {
        /* A stream with a wrong magic number is passed on, for the decoder to report. */
        bool is_log = is_raw_stream(probe, size) ? found.kind == REGION_NONE
                                                 : read_log(source, choice, &as_log);

        if (!is_log && is_text)
            found = search_for_region(source->stream, 0, diagnostics);
        is_log |= found.kind == REGION_NONE;
        if (is_log)
            diagnostics_take(diagnostics, &as_log);
        diagnostics_free(&as_log);
        if (is_log)
            return false;
    }
    found.may_be_torn = true;
    replace_stream(source, read_image(source->stream, &found, &choice->layout,
                                      &(struct note_list){0}, diagnostics));
    return true;
}

static void read_stream_or_serial(struct source *source, const struct source_choice *choice,
                                  struct diagnostics *diagnostics)
{
    enum serial_result kind = read_serial_capture(source, true, choice, diagnostics);

    if (kind == SERIAL_HAS_WANTED_DUMP)
        read_log(source, choice, diagnostics);
    else if (kind != SERIAL_WAS_READ && choice->dump > 1)
        fail_with(diagnostics, "there is no dump %" PRIu64 "; this is a single stream",
                  choice->dump);
}

/* As read_log_or_image, but first tries it as firmware's stream without its beginning. */
static bool read_without_magic(struct source *source, const uint8_t *probe, size_t size,
                               const struct source_choice *choice, struct diagnostics *diagnostics)
{
    enum serial_result kind = read_serial_capture(source, false, choice, diagnostics);
    struct diagnostics as_other = {0};

    if (kind == SERIAL_WAS_READ)
        return false;

    bool is_image = read_log_or_image(source, probe, size, choice, &as_other);

    if (kind == SERIAL_WITHOUT_NOTE && !is_image && source->first_line == 0 &&
        !is_raw_stream(probe, size))
        refuse_nameless_line(diagnostics);
    else
        diagnostics_take(diagnostics, &as_other);
    diagnostics_free(&as_other);
    return is_image;
}

/* Unwraps the source until it is a raw stream. `path` is NULL unless it is a named file. */
static void unwrap(struct source *source, const char *path, const struct source_choice *choice,
                   struct diagnostics *diagnostics)
{
    for (int layers = 0; diagnostics->error == NULL; layers++) {
        uint8_t probe[PROBE_SIZE];
        ssize_t got = read_at(
            source->stream.descriptor, probe,
            source->stream.size < sizeof probe ? (size_t)source->stream.size : sizeof probe, 0);
        size_t size = got > 0 ? (size_t)got : 0;

        if (size == 0) {
            fail_with(diagnostics, "%s", got < 0 ? strerror(errno) : "it is empty");
        } else if (is_region_file(source->stream)) {
            struct watch watch;

            watch_open(&watch, dup(source->stream.descriptor), "", diagnostics);
            read_region(source, &watch, choice, diagnostics);
        } else if (is_elf_core(probe, size)) {
            replace_stream(source, read_core(source->stream, path, &choice->layout, diagnostics));
        } else if (may_begin_stream(probe, size)) {
            read_stream_or_serial(source, choice, diagnostics);
            return;
        } else if (layers < COMPRESSION_LAYERS_MAX && is_compressed_file(probe, size)) {
            replace_stream(source,
                           decompress_file(source->stream, source->was_stopped, diagnostics));
        } else if (!read_without_magic(source, probe, size, choice, diagnostics)) {
            return;
        }
    }
}

/* Returns a descriptor, or -1. A pipe is not opened, since closing it again would end its writer.
 */
static int open_region_file(const char *path)
{
    struct stat status;
    int file = strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode)
                   ? open(path, O_RDONLY | O_CLOEXEC)
                   : -1;

    if (file < 0 || is_region_file((struct blob){file, (uint64_t)status.st_size}))
        return file;
    close(file);
    return -1;
}

enum source_kind source_attach(const char *name, struct watch *watch, struct connection *connection,
                               struct diagnostics *diagnostics)
{
    int descriptor;

    *watch = (struct watch){0};
    *connection = (struct connection){.descriptor = -1};
    if (strncmp(name, TCP_SCHEME, strlen(TCP_SCHEME)) == 0)
        *connection = (struct connection){connect_to_server(name + strlen(TCP_SCHEME), diagnostics),
                                          "server"};
    else if (strncmp(name, PID_SCHEME, strlen(PID_SCHEME)) == 0)
        watch_process(watch, name + strlen(PID_SCHEME), diagnostics);
    else if (is_gdb_source(name))
        return SOURCE_GDB;
    else if (is_run_region(name))
        watch_run_region(watch, name, diagnostics);
    else if ((descriptor = open_serial_device(name)) >= 0)
        *connection = (struct connection){descriptor, "device"};
    else if ((descriptor = open_region_file(name)) >= 0)
        watch_open(watch, descriptor, name, diagnostics);
    else
        return SOURCE_FILE;
    if (diagnostics->error == NULL)
        return connection->descriptor >= 0 ? SOURCE_CONNECTION : SOURCE_WATCH;
    watch_close(watch);
    return SOURCE_FAILED;
}

bool source_open(struct source *source, const char *name, const struct source_choice *choice,
                 struct diagnostics *diagnostics)
{
    struct watch watch;
    struct connection connection;
    enum source_kind kind = source_attach(name, &watch, &connection, diagnostics);

    *source = (struct source){.stream.descriptor = -1};
    if (kind == SOURCE_WATCH) {
        read_region(source, &watch, choice, diagnostics);
    } else if (kind == SOURCE_CONNECTION) {
        source->stream =
            capture(connection.descriptor, true, choice, &source->was_stopped, diagnostics);
        close(connection.descriptor);
        if (source->stream.size == 0)
            fail_with(diagnostics, "the %s sent nothing", connection.sender);
    } else if (kind == SOURCE_GDB) {
        source->stream = read_gdb_source(name, choice->layout, diagnostics);
    } else if (kind == SOURCE_FILE) {
        source->stream = read_file(name, choice, &source->was_stopped, diagnostics);
    }
    unwrap(source, kind == SOURCE_FILE && strcmp(name, "-") != 0 ? name : NULL, choice,
           diagnostics);
    return diagnostics->error == NULL;
}

void source_close(struct source *source)
{
    if (source->part == NULL)
        blob_close(&source->stream);
}

static uint64_t file_offset(const struct source *source, uint64_t offset)
{
    return source->part != NULL ? source->part->offset + offset : offset;
}

ssize_t read_stream(const struct source *source, void *buffer, size_t size, uint64_t offset)
{
    return read_at(source->stream.descriptor, buffer, size, file_offset(source, offset));
}

struct place_text source_place(const struct source *source, uint64_t offset)
{
    struct place_text place;

    offset = file_offset(source, offset);
    if (source->first_line == 0)
        snprintf(place.text, sizeof place.text, "byte %" PRIu64, offset);
    else
        snprintf(place.text, sizeof place.text, "byte %" PRIu64 " of the dump at line %" PRIu64,
                 offset, source->first_line);
    return place;
}
