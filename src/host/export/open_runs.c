#include "host/export/open_runs.h"

#include "host/profile/death.h"

bool is_end_undated(const struct recording *recording, const struct profile *profile)
{
    const struct metadata *metadata = &recording->metadata;

    return ((metadata->has_totals && metadata->ending == KYMO_ENDING_DEAD &&
             !metadata->launch.exit.is_noted) ||
            ends_in_silence(recording)) &&
           !profile->fatal.happened && !profile->ends_outside_range;
}

bool ends_in_uncounted_run(const struct profile *profile, size_t executor)
{
    const struct executor *own = &profile->executors.items[executor];

    if (own->current == NO_INDEX || own->is_hidden || own->running_ns > profile->stall_ns)
        return false;
    /* A watcher may have seen it go on after its last sign of life. */
    for (size_t i = 0; i < profile->stalls.count; i++) {
        if (profile->stalls.items[i].is_open && profile->stalls.items[i].executor == executor)
            return false;
    }
    return true;
}
