#include "host/export/output_file.h"

#include "host/export/cleanup.h"
#include "host/util/files.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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

/* Gives the mode that the new file is to have. */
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
    /* Through any link, which is not kymo's to replace. */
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
