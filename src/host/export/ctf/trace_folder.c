#include "host/export/ctf/trace_folder.h"

#include "format/decimal.h"
#include "host/export/output.h"
#include "host/util/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define STAGING_PREFIX ".kymo-"

/* How RTEMS's converter begins its streams, and the line in its metadata that names them. */
#define RTEMS_PACKET_START "\xc1\x1f\xfc\xc1\x6a\x77\x15\xd0\xb5\x02\x4c\x65"
#define RTEMS_UUID_LINE "uuid = \"6a7715d0-b502-4c65-"

/* Global, for the signal handler. */
static struct {
    const char *path;
    struct diagnostics *diagnostics;
    bool acts_as_rtems_converter;
    bool existed;
    char *staging;
    int staging_descriptor;
    /* Streams have numbers below this. */
    uint32_t streams;
} trace;

struct file_name {
    char text[24];
};

/* Without snprintf, which a signal handler may not call. */
static struct file_name name_of(uint32_t file)
{
    struct file_name name = {"stream_"};

    if (file == TRACE_METADATA)
        return (struct file_name){"metadata"};
    kymo_put_decimal(name.text + strlen(name.text), file);
    return name;
}

static void drop_staging(void)
{
    /* Another thread may create a stream meanwhile, so it can take more than one round. */
    for (int round = 0; trace.staging != NULL && round < 100; round++) {
        unlinkat(trace.staging_descriptor, name_of(TRACE_METADATA).text, 0);
        for (uint32_t file = 0; file < trace.streams; file++)
            unlinkat(trace.staging_descriptor, name_of(file).text, 0);
        if (rmdir(trace.staging) == 0 || errno != ENOTEMPTY)
            return;
    }
}

static bool cannot_write(void)
{
    return fail_with(trace.diagnostics, "cannot write %s: %s", trace.path, strerror(errno));
}

static bool has_near_start(int folder, const char *name, const char *sign)
{
    char bytes[2048];
    struct stat status;

    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode))
        return false;

    int descriptor = openat(folder, name, O_RDONLY | O_CLOEXEC);

    if (descriptor < 0)
        return false;

    ssize_t size = read_at(descriptor, bytes, sizeof bytes, 0);

    close(descriptor);
    return size > 0 && memmem(bytes, (size_t)size, sign, strlen(sign)) != NULL;
}

static bool is_trace_name(const char *name)
{
    return strcmp(name, "metadata") == 0 || (strncmp(name, "stream_", 7) == 0 && name[7] != '\0' &&
                                             name[7 + strspn(name + 7, "0123456789")] == '\0');
}

static bool is_own_file(int folder, const char *name)
{
    bool is_metadata = strcmp(name, "metadata") == 0;

    return is_trace_name(name) &&
           (has_near_start(folder, name, is_metadata ? CTF_METADATA_START : CTF_PACKET_START) ||
            (trace.acts_as_rtems_converter &&
             has_near_start(folder, name, is_metadata ? RTEMS_UUID_LINE : RTEMS_PACKET_START)));
}

/* Hidden files are left alone, as trace readers skip them. */
static bool visit_old_files(bool remove)
{
    DIR *folder = opendir(trace.path);
    bool is_own = folder != NULL || cannot_write();

    for (struct dirent *entry; is_own && folder != NULL && (entry = readdir(folder)) != NULL;) {
        if (entry->d_name[0] == '.' ||
            (trace.acts_as_rtems_converter && !is_trace_name(entry->d_name)))
            continue;
        is_own =
            is_own_file(dirfd(folder), entry->d_name) ||
            fail_with(trace.diagnostics,
                      "will not write into %s: it holds \"%s\", which kymo did not write; name a "
                      "new or empty folder",
                      trace.path, entry->d_name);
        if (is_own && remove && unlinkat(dirfd(folder), entry->d_name, 0) != 0)
            is_own = cannot_write();
    }
    if (folder != NULL)
        closedir(folder);
    return is_own;
}

static bool make_staging(void)
{
    char *copy = format_text("%s", trace.path);
    char *staging =
        format_text("%s/" STAGING_PREFIX "XXXXXX", trace.existed ? copy : dirname(copy));

    free(copy);
    if (mkdtemp(staging) == NULL) {
        free(staging);
        return cannot_write();
    }
    trace.staging = staging;
    trace.staging_descriptor = open(staging, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    clean_up_with(drop_staging);
    return trace.staging_descriptor >= 0 || cannot_write();
}

bool may_write_trace(struct trace_place place, struct diagnostics *diagnostics)
{
    struct stat status;

    trace.path = place.path;
    trace.acts_as_rtems_converter = place.acts_as_rtems_converter;
    trace.diagnostics = diagnostics;
    trace.existed = lstat(place.path, &status) == 0;
    if (trace.existed && (stat(place.path, &status) != 0 || !S_ISDIR(status.st_mode)))
        return fail_with(diagnostics, "will not replace %s: it exists, and CTF needs a folder",
                         place.path);

    char *copy = format_text("%s", place.path);
    bool is_writable =
        faccessat(AT_FDCWD, trace.existed ? copy : dirname(copy), W_OK | X_OK, AT_EACCESS) == 0 ||
        cannot_write();

    free(copy);
    return is_writable && (!trace.existed || visit_old_files(false));
}

bool trace_folder_begin(struct trace_place place, uint32_t streams, struct diagnostics *diagnostics)
{
    trace.streams = streams;
    if (!may_write_trace(place, diagnostics))
        return false;
    hold_fatal_signals(true);

    bool made = make_staging();

    hold_fatal_signals(false);
    return made;
}

int trace_folder_append(uint32_t file, const void *bytes, size_t size)
{
    /* Opened each time, since there can be more streams than descriptors. */
    int descriptor =
        openat(trace.staging_descriptor, name_of(file).text, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);

    if (descriptor < 0)
        return errno;

    int error =
        write_at(descriptor, bytes, size, (uint64_t)lseek(descriptor, 0, SEEK_END)) ? 0 : errno;

    return close(descriptor) != 0 && error == 0 ? errno : error;
}

static bool move_out(uint32_t file, int folder)
{
    const struct file_name name = name_of(file);

    return renameat(trace.staging_descriptor, name.text, folder, name.text) == 0 ||
           errno == ENOENT || cannot_write();
}

/* Moves all files from the staging folder into `folder`, or none. */
static bool move_all_out(int folder)
{
    uint32_t moved = 0;

    while (moved < trace.streams && move_out(moved, folder))
        moved++;
    if (moved == trace.streams && move_out(TRACE_METADATA, folder))
        return true;
    while (moved != 0)
        unlinkat(folder, name_of(--moved).text, 0);
    return false;
}

/* The folder itself stays, as it may be a mount point or a shell's working directory. */
static bool refill_folder(void)
{
    int folder = open(trace.path, O_PATH | O_DIRECTORY | O_CLOEXEC);

    if (folder < 0)
        return cannot_write();

    /* A trace needs its metadata, so that file is removed first and added last. */
    bool done = visit_old_files(false) &&
                (unlinkat(folder, "metadata", 0) == 0 || errno == ENOENT || cannot_write()) &&
                visit_old_files(true) && move_all_out(folder);

    close(folder);
    return done;
}

static bool rename_folder(void)
{
    mode_t mask = umask(0);

    umask(mask);
    if (chmod(trace.staging, 0777 & ~mask) != 0 || rename(trace.staging, trace.path) != 0)
        return cannot_write();
    free(trace.staging);
    trace.staging = NULL;
    return true;
}

bool trace_folder_end(bool is_whole, int write_error)
{
    if (trace.staging == NULL)
        return false;
    errno = write_error;
    if (write_error != 0)
        is_whole = cannot_write();
    hold_fatal_signals(true);

    bool done = is_whole && (trace.existed ? refill_folder() : rename_folder());

    drop_staging();
    free(trace.staging);
    trace.staging = NULL;
    close(trace.staging_descriptor);
    hold_fatal_signals(false);
    return done;
}
