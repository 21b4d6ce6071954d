/* Reads a finished capture of firmware's serial output, with serial_line.h. */
#ifndef KYMO_HOST_INPUT_SERIAL_CAPTURE_H
#define KYMO_HOST_INPUT_SERIAL_CAPTURE_H

#include "host/input/source.h"

enum serial_result {
    SERIAL_NOT_FOUND,
    /* It has blocks, but no stream note. */
    SERIAL_WITHOUT_NOTE,
    /* It also has dumps, and the user asks for one. */
    SERIAL_HAS_WANTED_DUMP,
    /* The source is now its streams, or there is an error. */
    SERIAL_WAS_READ
};

/* `has_prefix` says that the source begins as a stream does. */
enum serial_result read_serial_capture(struct source *source, bool has_prefix,
                                       const struct source_choice *choice,
                                       struct diagnostics *diagnostics);

#endif
