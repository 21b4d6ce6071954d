#include "output_file.h"

#include "core/recorder.h"
#include "format/decimal.h"
#include "format/note.h"
#include "lock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* More than the header of any stream that kymo writes. */
#define HEADER_BYTES 256u

#define NAME_TRIES 100u
#define STUCK_MS 1000

static bool is_recording(int descriptor)
{
    uint32_t words[HEADER_BYTES / 4];
    ssize_t size = read(descriptor, words, sizeof words);

    if (size < (ssize_t)KYMO_STREAM_PREFIX_SIZE || words[1] != KYMO_STREAM_MAGIC)
        return false;

    size_t step = words[0] == KYMO_STREAM_LE_32 ? 2 : 3;

    for (size_t at = 2; at + step <= (size_t)size / 4; at += step) {
        if (words[at] == KYMO_EVENT_TOOLS)
            return memcmp(&words[at + 1], KYMO_TOOLS_PREFIX, 4) == 0;
    }
    return false;
}

/* Checks that the regular file at `path` may be replaced, and follows links to it. */
static int find_replaceable(struct kymo_output_file *file, const char *path, off_t size)
{
    char link[32];
    struct stat own;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (descriptor < 0)
        return -errno;

    int result = size == 0 || is_recording(descriptor) ? 0 : -EEXIST;

    if (result == 0 && lstat(path, &own) == 0 && S_ISLNK(own.st_mode)) {
        kymo_put_decimal(stpcpy(link, "/proc/self/fd/"), (uint32_t)descriptor);
        memset(file->path, 0, sizeof file->path);
        if (readlink(link, file->path, sizeof file->path - 1) < 0)
            result = -errno;
    }
    close(descriptor);
    return result;
}

static int open_temporary(struct kymo_output_file *file, mode_t mode)
{
    static uint32_t serial;
    const char *slash = strrchr(file->path, '/');
    size_t folder = slash != NULL ? (size_t)(slash + 1 - file->path) : 0;

    if (folder + sizeof ".kymo-4294967295-4294967295" > sizeof file->temporary)
        return -ENAMETOOLONG;
    memcpy(file->temporary, file->path, folder);
    for (unsigned tries = 0; tries < NAME_TRIES; tries++) {
        char *end =
            kymo_put_decimal(stpcpy(file->temporary + folder, ".kymo-"), (uint32_t)getpid());

        kymo_put_decimal(stpcpy(end, "-"), kymo_port_add(&serial, 1));
        file->descriptor = open(file->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (file->descriptor >= 0 || errno != EEXIST)
            break;
    }
    return file->descriptor >= 0 ? 0 : -errno;
}

int kymo_output_open(struct kymo_output_file *file, const char *path)
{
    struct stat existing;

    if (strnlen(path, sizeof file->path) == sizeof file->path)
        return -ENAMETOOLONG;
    stpcpy(file->path, path);
    file->temporary[0] = '\0';
    if (stat(path, &existing) != 0) {
        if (errno != ENOENT)
            return -errno;
        /* A link that leads nowhere is still someone's file. */
        return lstat(path, &existing) == 0 ? -EEXIST : open_temporary(file, 0666);
    }
    /* A file with no name, reached through /proc, has no place that another could take. */
    if (S_ISREG(existing.st_mode) && existing.st_nlink != 0) {
        int result = find_replaceable(file, path, existing.st_size);

        return result != 0 ? result : open_temporary(file, existing.st_mode & 0777);
    }
    /* Not blocking at first, so that a pipe with no reader is an error and not a hang. */
    file->descriptor = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY | O_TRUNC | O_NONBLOCK);
    if (file->descriptor < 0)
        return -errno;
    /* A crashing thread keeps it non-blocking, so that a stuck reader cannot hang the report. */
    if (!kymo_is_crashing())
        fcntl(file->descriptor, F_SETFL, 0);
    return 0;
}

/* A closed pipe and a limit on file size also raise signals, which would kill the program. */
int kymo_output_write(const struct kymo_output_file *file, const void *bytes, size_t size)
{
    sigset_t fatal, before, pending;
    int result = 0;

    sigemptyset(&fatal);
    sigaddset(&fatal, SIGPIPE);
    sigaddset(&fatal, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &fatal, &before);
    sigpending(&pending);
    for (size_t done = 0; done < size && result == 0;) {
        ssize_t written = write(file->descriptor, (const uint8_t *)bytes + done, size - done);

        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            result = poll(&(struct pollfd){file->descriptor, POLLOUT, 0}, 1, STUCK_MS) != 0
                         ? 0
                         : -ETIMEDOUT;
        else if (errno != EINTR)
            result = -errno;
    }

    int raised = result == -EPIPE ? SIGPIPE : result == -EFBIG ? SIGXFSZ : 0;

    if (raised != 0 && !sigismember(&pending, raised)) {
        uint64_t only = UINT64_C(1) << (raised - 1);

        syscall(SYS_rt_sigtimedwait, &only, NULL, &(struct timespec){0}, sizeof only);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return result;
}

int kymo_output_close(const struct kymo_output_file *file, int result)
{
    if (close(file->descriptor) != 0 && result == 0 && errno != EINTR)
        result = -errno;
    if (file->temporary[0] == '\0')
        return result;
    if (result == 0 && rename(file->temporary, file->path) != 0)
        result = -errno;
    if (result != 0)
        unlink(file->temporary);
    return result;
}
