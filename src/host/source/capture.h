/* Copies a connection or a pipe into a file, until it ends or is told to. */
#ifndef KYMO_HOST_CAPTURE_H
#define KYMO_HOST_CAPTURE_H

#include "host/source/source.h"

/*
 * For a connection, SIGINT, SIGTERM and SIGHUP end the capture and not the program, and a terminal
 * gets a line of progress. `was_stopped` says that it ended wherever it happened to be.
 */
struct blob capture(int input, bool is_connection, const struct source_choice *choice,
                    bool *was_stopped, struct diagnostics *diagnostics);

#endif
