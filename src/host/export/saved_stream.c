#include "host/export/saved_stream.h"

#include "host/base/files.h"
#include "host/export/cleanup.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

/* An RTEMS stream has no place to say who saved it. */
#define OWN_ATTRIBUTE "user.kymo"

/* Global, for the signal handler. */
static struct {
    char *path;
    char *temporary;
    int descriptor;
    struct diagnostics *diagnostics;
} saved;

static void drop_temporary(void)
{
    if (saved.temporary != NULL)
        unlink(saved.temporary);
}

static bool cannot_write(void)
{
    return give_up(saved.diagnostics, "cannot write %s: %s", saved.path, strerror(errno));
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_own_file(const char *path)
{
    const char *extension = strrchr(path, '.');
    uint8_t prefix[KYMO_STREAM_PREFIX_SIZE];
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    bool is_stream = descriptor >= 0 &&
                     read_at(descriptor, prefix, sizeof prefix, 0) == (ssize_t)sizeof prefix &&
                     may_begin_stream(prefix, sizeof prefix);

    if (descriptor >= 0)
        close(descriptor);
    return is_stream && ((extension != NULL && strcmp(extension, ".kymo") == 0) ||
                         getxattr(path, OWN_ATTRIBUTE, NULL, 0) >= 0);
}

/* Gives the mode that the new file is to have. */
static bool may_replace(const char *source_name, mode_t *mode)
{
    struct stat old;
    struct stat input;

    if (lstat(saved.path, &old) != 0) {
        mode_t mask = umask(0);

        umask(mask);
        *mode = 0666 & ~mask;
        return errno == ENOENT || cannot_write();
    }
    *mode = old.st_mode & 0777;
    if ((strcmp(source_name, "-") == 0 ? fstat(STDIN_FILENO, &input) : stat(source_name, &input)) ==
            0 &&
        is_same_file(&old, &input))
        return give_up(saved.diagnostics, "will not replace %s: it is the input", saved.path);
    return (S_ISREG(old.st_mode) && (old.st_size == 0 || is_own_file(saved.path))) ||
           give_up(saved.diagnostics, "will not replace %s: kymo did not write it", saved.path);
}

int saved_stream_begin(const char *path, const char *source_name, struct diagnostics *diagnostics)
{
    mode_t mode;

    saved.diagnostics = diagnostics;
    saved.descriptor = -1;
    /* Through any link, which is not kymo's to replace. */
    if ((saved.path = realpath(path, NULL)) == NULL)
        saved.path = format_text("%s", path);
    if (!may_replace(source_name, &mode))
        return -1;

    char *folder = format_text("%s", saved.path);
    char *temporary = format_text("%s/.kymo-XXXXXX", dirname(folder));

    free(folder);
    hold_fatal_signals(true);
    if ((saved.descriptor = mkostemp(temporary, O_CLOEXEC)) >= 0) {
        saved.temporary = temporary;
        clean_up_with(drop_temporary);
        fchmod(saved.descriptor, mode);
    } else {
        cannot_write();
        free(temporary);
    }
    hold_fatal_signals(false);
    return saved.descriptor;
}

static bool copy_stream(struct blob stream)
{
    struct blob_reader *reader = blob_reader_open(stream, saved.diagnostics);
    const uint8_t *bytes;
    bool written = true;

    for (uint64_t offset = 0, size; written && (size = blob_peek(reader, offset, 1, &bytes)) != 0;
         offset += size)
        written = write_at(saved.descriptor, bytes, (size_t)size, offset) || cannot_write();
    free(reader);
    return saved.diagnostics->error == NULL;
}

static bool fill_file(const struct recording *recording)
{
    struct blob stream = recording->source.stream;
    struct stat own;
    struct stat source;

    /* Not the part of an item or a block in which a capture happened to stop. */
    stream.size = recording->whole_size;
    if (fstat(saved.descriptor, &own) != 0 || fstat(stream.descriptor, &source) != 0)
        return cannot_write();
    if (!is_same_file(&own, &source) && !copy_stream(stream))
        return false;
    if (recording->stopped_in_chunk) {
        uint8_t remark[ITEM_SIZE_MAX];
        kymo_event overflow = event_in_version(recording->version, KYMO_EVENT_PER_CPU_OVERFLOW);

        put_item(recording->format, remark,
                 (struct item){kymo_item_word(overflow, REMARK_CAPTURE_ENDS), 0});
        if (!write_at(saved.descriptor, remark, recording->format.size, stream.size))
            return cannot_write();
        stream.size += recording->format.size;
    }
    fsetxattr(saved.descriptor, OWN_ATTRIBUTE, "", 0, 0);
    return (ftruncate(saved.descriptor, (off_t)stream.size) == 0 && fsync(saved.descriptor) == 0) ||
           cannot_write();
}

bool saved_stream_end(const struct recording *recording)
{
    bool done = recording != NULL && fill_file(recording);

    hold_fatal_signals(true);
    done = done && (rename(saved.temporary, saved.path) == 0 || cannot_write());
    if (!done)
        drop_temporary();
    if (saved.descriptor >= 0)
        close(saved.descriptor);
    free(saved.temporary);
    free(saved.path);
    saved.temporary = saved.path = NULL;
    hold_fatal_signals(false);
    return done;
}
