/* Output files. Each appears whole or not at all, even if the command is told to end. */
#ifndef KYMO_HOST_EXPORT_OUTPUT_H
#define KYMO_HOST_EXPORT_OUTPUT_H

#include "host/decode/recording.h"
#include "host/util/diagnostics.h"
#include <stdbool.h>
#include <stdio.h>

/* Calls `remove` at exit or a fatal signal, in place of any earlier one. It must be signal-safe. */
void clean_up_with(void (*remove)(void));

/* Blocks those signals while the output is between two states. Calls do not nest. */
void hold_fatal_signals(bool hold);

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

/* Sets an error from errno. Always returns false. */
bool output_file_failed(void);

/* Closes the file and puts it in place, or drops it. Returns whether it is in place. */
bool output_file_end(bool is_whole);

struct output_stream {
    FILE *file;
    const char *path;
    int descriptor;
    bool is_file;
    /* The errno value of the first write that failed, or 0. */
    int error;
    struct diagnostics *diagnostics;
};

/* The struct must not move until it is closed. If this fails, there is nothing to close. */
bool output_stream_open(struct output_stream *stream, const char *path, const char *source_name,
                        is_own_test *is_own, struct diagnostics *diagnostics);

/* Returns whether all was written. If not, a file does not appear. */
bool output_stream_close(struct output_stream *stream, bool is_whole);

/*
 * Checks `path` before anything is read, and opens a hidden file beside it, which a capture may
 * fill directly. Returns its descriptor, or -1.
 */
int saved_stream_begin(const char *path, const char *source_name, struct diagnostics *diagnostics);

/* Puts the recording's stream in place, or with NULL drops the file. */
bool saved_stream_end(const struct recording *recording);

/* Tries what saved_stream_begin does, and leaves nothing. */
bool can_save_stream(const char *path, struct diagnostics *diagnostics);

/* Does both saved_stream steps for a stream that kymo has just made. */
bool save_whole_stream(const char *path, struct blob stream, struct diagnostics *diagnostics);

#endif
