/* Copies a connection, a pipe or a feed into a file, until it ends or is told to. */
#ifndef KYMO_HOST_INPUT_CAPTURE_H
#define KYMO_HOST_INPUT_CAPTURE_H

#include "host/input/source.h"

#include <sys/types.h>

/*
 * For a connection, SIGINT, SIGTERM and SIGHUP end the capture and not the program, and a terminal
 * gets a line of progress. `was_stopped` says that it ended wherever it happened to be.
 */
struct blob capture(int input, bool is_connection, const struct source_choice *choice,
                    bool *was_stopped, struct diagnostics *diagnostics);

/* A source that has no descriptor to wait for. Both calls are as read(2), in whole blocks. */
struct feed {
    ssize_t (*next)(void *context, uint8_t *bytes, size_t size);
    /* After the end, whatever caused it, this gives what closes the stream. */
    ssize_t (*rest)(void *context, uint8_t *bytes, size_t size);
    void *context;
};

/* As for a connection. */
struct blob capture_feed(const struct feed *feed, const struct source_choice *choice,
                         struct diagnostics *diagnostics);

#endif
