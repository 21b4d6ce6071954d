/* Copies a connection, a pipe or a feed into a file, until it ends or the user stops it. */
#ifndef KYMO_HOST_INPUT_CAPTURE_H
#define KYMO_HOST_INPUT_CAPTURE_H

#include "host/input/source.h"

#include <sys/types.h>

/*
 * For a connection, SIGINT, SIGTERM and SIGHUP end the capture and not the program, and a terminal
 * gets a line of progress. `was_stopped` is set if the input was stopped at an arbitrary byte.
 */
struct blob capture(int input, bool is_connection, const struct source_choice *choice,
                    bool *was_stopped, struct diagnostics *diagnostics);

/* A source that has no descriptor to wait for. Both calls are as read(2), in whole blocks. */
struct feed {
    ssize_t (*next)(void *context, uint8_t *bytes, size_t size);
    /* Called after the capture ends for any reason, to get the bytes that close the stream. */
    ssize_t (*rest)(void *context, uint8_t *bytes, size_t size);
    void *context;
};

/* Captures a feed, with the signals and the progress line of a connection. */
struct blob capture_feed(const struct feed *feed, const struct source_choice *choice,
                         struct diagnostics *diagnostics);

#endif
