/* A watched process's figures at one moment, from its totals alone. */
#ifndef KYMO_HOST_PROFILE_SNAPSHOT_H
#define KYMO_HOST_PROFILE_SNAPSHOT_H

#include "host/profile/analysis.h"
#include "host/region/watch.h"

struct snapshot {
    struct recording *recording;
    struct analysis *analysis;
    /* Those of the analysis, which has finished. */
    const struct profile *profile;
};

/* Free the sample either way. */
bool take_snapshot(struct snapshot *snapshot, const struct watch *watch, uint64_t stall_ns,
                   struct diagnostics *diagnostics);
void snapshot_free(struct snapshot *snapshot);

#endif
