/*
 * Holds the instances that have ended, and joins them into a recording. Only a bounded number are
 * kept, by priority.
 */
#ifndef KYMO_HOST_RUN_ARCHIVE_H
#define KYMO_HOST_RUN_ARCHIVE_H

#include "host/run/instance.h"
#include "host/util/files.h"

typedef LIST(struct instance *) instance_list;

struct left_out_instances {
    uint64_t count;
    uint64_t stalls;
    uint64_t longest_stall_ns;
};

/* Starts as zeros. */
struct archive {
    LIST(struct archived_instance) kept;
    /* The latest instance. Its stream is written late, so that it can carry the run's notes. */
    struct instance *last;
    uint64_t added;
    struct left_out_instances left_out;
};

/* True if an instance that has ended crashed or was killed. */
bool has_died(const struct instance *instance);

/* Takes over an instance after instance_end. */
void archive_add(struct archive *archive, struct instance *instance);

/*
 * Returns a short recording, in memory, of the archive, the live instances and the run's notes. Its
 * descriptor is -1 if there is no instance.
 */
struct blob archive_checkpoint(struct archive *archive, const instance_list *live,
                               const struct note_list *notes);

/* Returns the full recording in the same way, and empties the archive. */
struct blob archive_finish(struct archive *archive, const struct note_list *notes,
                           struct diagnostics *diagnostics);

/*
 * Checkpoints keep the file of -o current. A thread writes them, so that a slow disk blocks nothing
 * else. All signals must be blocked.
 */
struct checkpoints *checkpoints_open(const char *path);

/* True if no write is in progress, and a change or a failed write has waited its interval. */
bool is_checkpoint_due(struct checkpoints *checkpoints, bool has_changed);

/* Takes over the recording. If its descriptor is -1, this only starts a new interval. */
void save_checkpoint(struct checkpoints *checkpoints, struct blob recording);

/* Waits for a write that is in progress. */
void checkpoints_close(struct checkpoints *checkpoints);

/* Renames the recording at `path`, if there is one, so that a restart does not overwrite it. */
void keep_previous_recording(const char *path);

#endif
