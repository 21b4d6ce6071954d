/* Where a page or a trace goes: a file that appears whole, or a pipe, a device or "-". */
#ifndef KYMO_HOST_OUTPUT_STREAM_H
#define KYMO_HOST_OUTPUT_STREAM_H

#include "host/export/output_file.h"

#include <stdio.h>

struct output_stream {
    FILE *file;
    const char *path;
    int descriptor;
    bool is_file;
    /* Of the first write that failed, or 0. */
    int error;
    struct diagnostics *diagnostics;
};

/* The stream must stay where it is until it is closed. After false, there is nothing to close. */
bool output_stream_open(struct output_stream *stream, const char *path, const char *source_name,
                        is_own_test *is_own, struct diagnostics *diagnostics);

/* Returns whether all was written. If not, a file does not appear. */
bool output_stream_close(struct output_stream *stream, bool is_whole);

#endif
