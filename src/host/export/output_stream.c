#include "host/export/output_stream.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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
