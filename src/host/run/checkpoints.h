/* Keeps the file of -o current, from a thread, so that a slow disk holds nothing else up. */
#ifndef KYMO_HOST_CHECKPOINTS_H
#define KYMO_HOST_CHECKPOINTS_H

#include "host/util/blob.h"

/* For a caller that has all signals blocked. */
struct checkpoints *checkpoints_open(const char *path);

/* Whether the latest is written, and long enough ago. Or it has failed, and is worth another try.
 */
bool is_checkpoint_due(struct checkpoints *checkpoints, bool has_news);

/* Takes over the recording. Without one, it only begins a new interval. */
void save_checkpoint(struct checkpoints *checkpoints, struct blob recording);

/* Waits for the one that is being written. */
void checkpoints_close(struct checkpoints *checkpoints);

/* Renames the recording at `path`, if there is one, so that a restart does not overwrite it. */
void keep_previous_recording(const char *path);

#endif
