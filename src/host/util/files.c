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

void keep_to_ourselves(void)
{
    /* A limit on file size is then an error like any other, and leaves nothing behind. */
    signal(SIGXFSZ, SIG_IGN);
    /* Some systems set this for everyone, and libdw would then send build ids to a server. */
    unsetenv("DEBUGINFOD_URLS");
}
