/* A file that appears whole or not at all. There is one at a time. */
#ifndef KYMO_HOST_OUTPUT_FILE_H
#define KYMO_HOST_OUTPUT_FILE_H

#include "host/util/diagnostics.h"

/* How much of a file's start an `is_own_test` is given. */
#define OWN_FILE_PREFIX 1024u

/* Whether kymo wrote the file that is there, and so may replace it. */
typedef bool is_own_test(const char *path, const uint8_t *start, size_t size);

/*
 * Checks `path` before anything is read, and opens a hidden file beside it. Returns its descriptor,
 * or -1.
 */
int output_file_begin(const char *path, const char *source_name, is_own_test *is_own,
                      struct diagnostics *diagnostics);

/* An error from errno. Always returns false. */
bool output_file_failed(void);

/* Closes the file and puts it in place, or drops it. Returns whether it is in place. */
bool output_file_end(bool is_whole);

#endif
