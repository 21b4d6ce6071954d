/* The images that have ended. However many there are, it keeps a bounded share: the most telling.
 */
#ifndef KYMO_HOST_ARCHIVE_H
#define KYMO_HOST_ARCHIVE_H

#include "host/run/image.h"

/* It starts as zeros. */
struct archive {
    LIST(struct archived_image) kept;
    /* The latest, whose stream is not yet written, so that it can still take remarks. */
    struct image *last;
    uint64_t added;
    uint64_t left_out;
    uint64_t stalls_left_out;
    uint64_t longest_left_out_ns;
};

/* Takes over an image after image_end. */
void archive_add(struct archive *archive, struct image *image);

/* Joins all into one recording, and empties the archive. The descriptor is -1 if it has none. */
struct blob archive_finish(struct archive *archive, struct diagnostics *diagnostics);

#endif
