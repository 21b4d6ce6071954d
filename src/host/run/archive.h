/* The images that have ended. However many there are, it keeps a bounded share: the most telling.
 */
#ifndef KYMO_HOST_ARCHIVE_H
#define KYMO_HOST_ARCHIVE_H

#include "host/run/image.h"

typedef LIST(struct image *) image_list;

struct left_out_images {
    uint64_t count;
    uint64_t stalls;
    uint64_t longest_stall_ns;
};

/* It starts as zeros. */
struct archive {
    LIST(struct archived_image) kept;
    /* The latest, whose stream is not yet written, so that it can still take the run's notes. */
    struct image *last;
    uint64_t added;
    struct left_out_images left_out;
};

/* For an image that has ended: it crashed, or was killed. */
bool has_died(const struct image *image);

/* Takes over an image after image_end. */
void archive_add(struct archive *archive, struct image *image);

/* Both give a recording with the run's notes in it. Its descriptor is -1 if there is no image. */

/* A short form of the archive and the live images, in memory. */
struct blob archive_checkpoint(struct archive *archive, const image_list *live,
                               const struct note_list *notes);

/* Empties the archive. */
struct blob archive_finish(struct archive *archive, const struct note_list *notes,
                           struct diagnostics *diagnostics);

#endif
