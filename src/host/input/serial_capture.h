/* A serial device as a source, and the bytes that were captured from firmware's line. */
#ifndef KYMO_HOST_INPUT_SERIAL_CAPTURE_H
#define KYMO_HOST_INPUT_SERIAL_CAPTURE_H

#include "host/input/source.h"

enum line_kind {
    NO_LINE,
    /* It has blocks, but nothing says whose. */
    NAMELESS_LINE,
    /* It also has dumps, and the user asks for one. */
    LINE_HAS_WANTED_DUMP,
    /* The source is now its streams, or there is an error. */
    LINE_WAS_READ
};

/* `has_prefix` says that the source begins as a stream does. */
enum line_kind read_serial_capture(struct source *source, bool has_prefix,
                                   const struct source_choice *choice,
                                   struct diagnostics *diagnostics);

#endif
