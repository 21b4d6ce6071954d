/* The instances that have ended. However many there are, it keeps a bounded share: the most
 * telling.
 */
#ifndef KYMO_HOST_ARCHIVE_H
#define KYMO_HOST_ARCHIVE_H

#include "host/run/instance.h"

typedef LIST(struct instance *) instance_list;

struct left_out_instances {
    uint64_t count;
    uint64_t stalls;
    uint64_t longest_stall_ns;
};

/* It starts as zeros. */
struct archive {
    LIST(struct archived_instance) kept;
    /* The latest, whose stream is not yet written, so that it can still take the run's notes. */
    struct instance *last;
    uint64_t added;
    struct left_out_instances left_out;
};

/* For an instance that has ended: it crashed, or was killed. */
bool has_died(const struct instance *instance);

/* Takes over an instance after instance_end. */
void archive_add(struct archive *archive, struct instance *instance);

/* Both give a recording with the run's notes in it. Its descriptor is -1 if there is no instance.
 */

/* A short form of the archive and the live instances, in memory. */
struct blob archive_checkpoint(struct archive *archive, const instance_list *live,
                               const struct note_list *notes);

/* Empties the archive. */
struct blob archive_finish(struct archive *archive, const struct note_list *notes,
                           struct diagnostics *diagnostics);

#endif
