/* What the fuzz targets share. */
#ifndef KYMO_TESTS_FUZZ_H
#define KYMO_TESTS_FUZZ_H

#include "host/util/files.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* The path of a file that has these bytes, until the next call. */
static inline char *as_file(const uint8_t *bytes, size_t size)
{
    static int descriptor = -1;
    static char path[32];

    if (descriptor < 0)
        descriptor = memfd_create("input", 0);
    if (ftruncate(descriptor, (off_t)size) != 0 || !write_at(descriptor, bytes, size, 0))
        abort();
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    return path;
}

#endif
