/* Writes a recording of several processes: a stream of contents, and then each one's stream. */
#ifndef KYMO_HOST_INPUT_PARTS_H
#define KYMO_HOST_INPUT_PARTS_H

#include "host/util/diagnostics.h"

/* Where a whole stream that kymo wrote is. */
struct stream_part {
    int descriptor;
    uint64_t offset;
    uint64_t size;
};

/*
 * Writes from the start of `descriptor`, a file that can seek, and gives the size. A single part is
 * only copied. False, with an error, if there is none, or if one is no stream.
 */
bool join_streams(const struct stream_part *parts, size_t count, int descriptor, uint64_t *size,
                  struct diagnostics *diagnostics);

#endif
