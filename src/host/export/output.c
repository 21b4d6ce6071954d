#include "host/export/output.h"

#include "host/util/files.h"
#include "host/util/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

static const int fatal_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

static void (*volatile remover)(void);

static void clean_up(void)
{
    remover();
}

static void clean_up_and_die(int signal_number)
{
    remover();
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

void clean_up_with(void (*remove)(void))
{
    bool is_first = remover == NULL;

    remover = remove;
    if (!is_first)
        return;
    atexit(clean_up);
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++) {
        if (signal(fatal_signals[i], clean_up_and_die) == SIG_IGN)
            signal(fatal_signals[i], SIG_IGN);
    }
}

void hold_fatal_signals(bool hold)
{
    static sigset_t before;
    sigset_t signals;

    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        sigaddset(&signals, fatal_signals[i]);
    if (hold)
        pthread_sigmask(SIG_BLOCK, &signals, &before);
    else
        pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* Global, for the signal handler. */
static struct {
    char *path;
    char *temporary;
    int descriptor;
    struct diagnostics *diagnostics;
} output;

static void drop_temporary(void)
{
    if (output.temporary != NULL)
        unlink(output.temporary);
}

bool output_file_failed(void)
{
    return fail_with(output.diagnostics, "cannot write %s: %s", output.path, strerror(errno));
}

static bool is_own_file(is_own_test *is_own)
{
    uint8_t start[OWN_FILE_PREFIX];
    int descriptor = open(output.path, O_RDONLY | O_CLOEXEC);
    ssize_t size = descriptor >= 0 ? read_at(descriptor, start, sizeof start, 0) : -1;

    if (descriptor >= 0)
        close(descriptor);
    return size > 0 && is_own(output.path, start, (size_t)size);
}

/* Checks that the path may be written, and sets the mode for the new file. */
static bool may_replace(const char *source_name, is_own_test *is_own, mode_t *mode)
{
    struct stat old;
    struct stat input;

    if (lstat(output.path, &old) != 0) {
        mode_t mask = umask(0);

        umask(mask);
        *mode = 0666 & ~mask;
        return errno == ENOENT || output_file_failed();
    }
    *mode = old.st_mode & 0777;
    if ((strcmp(source_name, "-") == 0 ? fstat(STDIN_FILENO, &input) : stat(source_name, &input)) ==
            0 &&
        is_same_file(&old, &input))
        return fail_with(output.diagnostics, "will not replace %s: it is the input", output.path);
    return (S_ISREG(old.st_mode) && (old.st_size == 0 || is_own_file(is_own))) ||
           fail_with(output.diagnostics,
                     "will not replace %s: kymo did not write it, or not in this format",
                     output.path);
}

int output_file_begin(const char *path, const char *source_name, is_own_test *is_own,
                      struct diagnostics *diagnostics)
{
    mode_t mode;

    output.diagnostics = diagnostics;
    output.descriptor = -1;
    /* Resolve symbolic links, so that the target is replaced and not the link. */
    if ((output.path = realpath(path, NULL)) == NULL)
        output.path = format_text("%s", path);
    if (!may_replace(source_name, is_own, &mode))
        return -1;

    char *folder = format_text("%s", output.path);
    char *temporary = format_text("%s/.kymo-XXXXXX", dirname(folder));

    free(folder);
    hold_fatal_signals(true);
    if ((output.descriptor = mkostemp(temporary, O_CLOEXEC)) >= 0) {
        output.temporary = temporary;
        clean_up_with(drop_temporary);
        fchmod(output.descriptor, mode);
    } else {
        output_file_failed();
        free(temporary);
    }
    hold_fatal_signals(false);
    return output.descriptor;
}

bool output_file_end(bool is_whole)
{
    hold_fatal_signals(true);
    if (output.descriptor >= 0 && close(output.descriptor) != 0 && is_whole)
        is_whole = output_file_failed();
    is_whole = is_whole && (rename(output.temporary, output.path) == 0 || output_file_failed());
    if (!is_whole)
        drop_temporary();
    free(output.temporary);
    free(output.path);
    output.temporary = output.path = NULL;
    hold_fatal_signals(false);
    return is_whole;
}

/* stdio would keep only that a write failed, and not why. */
static ssize_t write_all(void *context, const char *bytes, size_t size)
{
    struct output_stream *stream = context;

    for (size_t done = 0; done < size && stream->error == 0;) {
        ssize_t count = write(stream->descriptor, bytes + done, size - done);

        if (count >= 0)
            done += (size_t)count;
        else if (errno != EINTR)
            stream->error = errno;
    }
    return stream->error == 0 ? (ssize_t)size : 0;
}

static bool cannot_write(const struct output_stream *stream, int error)
{
    return fail_with(stream->diagnostics, "cannot write %s: %s",
                     strcmp(stream->path, "-") == 0 ? "to standard output" : stream->path,
                     strerror(error));
}

bool output_stream_open(struct output_stream *stream, const char *path, const char *source_name,
                        is_own_test *is_own, struct diagnostics *diagnostics)
{
    struct stat status;

    *stream = (struct output_stream){.path = path, .diagnostics = diagnostics};
    if (strcmp(path, "-") == 0) {
        stream->descriptor = dup(STDOUT_FILENO);
    } else if (stat(path, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode))) {
        stream->descriptor = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    } else {
        stream->is_file = true;
        stream->descriptor = output_file_begin(path, source_name, is_own, diagnostics);
    }
    if (stream->descriptor < 0)
        return stream->is_file ? output_file_end(false) : cannot_write(stream, errno);
    stream->file =
        require_memory(fopencookie(stream, "w", (cookie_io_functions_t){.write = write_all}));
    return true;
}

bool output_stream_close(struct output_stream *stream, bool is_whole)
{
    if (fclose(stream->file) != 0 || stream->error != 0)
        is_whole = cannot_write(stream, stream->error);
    if (stream->is_file)
        return output_file_end(is_whole);
    close(stream->descriptor);
    return is_whole;
}

/* An RTEMS stream has no field that says who saved it, so an extended attribute does. */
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

    /* Leave out the partial item or block in which a capture stopped. */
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
