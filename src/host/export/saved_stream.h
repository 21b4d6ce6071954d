/* A file of a source's raw stream, which appears whole or not at all. There is one at a time. */
#ifndef KYMO_HOST_SAVED_STREAM_H
#define KYMO_HOST_SAVED_STREAM_H

#include "host/decode/recording.h"

/*
 * Checks `path` before anything is read, and opens a hidden file beside it, which a capture may
 * fill directly. Returns its descriptor, or -1.
 */
int saved_stream_begin(const char *path, const char *source_name, struct diagnostics *diagnostics);

/* Puts the recording's stream in place, or with NULL drops the file. */
bool saved_stream_end(const struct recording *recording);

/* Tries what saved_stream_begin does, and leaves nothing. */
bool can_save_stream(const char *path, struct diagnostics *diagnostics);

/* Both steps, for a stream that kymo has just made. */
bool save_whole_stream(const char *path, struct blob stream, struct diagnostics *diagnostics);

#endif
