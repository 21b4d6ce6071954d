#include "host/export/open_runs.h"

#include "host/analyse/death.h"

bool is_end_undated(const struct recording *recording, const struct findings *findings)
{
    const struct notes *notes = &recording->notes;

    return ((notes->has_totals && notes->ending == KYMO_ENDING_DEAD &&
             !notes->launch.exit.is_noted) ||
            ends_in_silence(recording)) &&
           !findings->fatal.happened && !findings->ends_outside_range;
}

bool ends_in_uncounted_run(const struct findings *findings, size_t executor)
{
    const struct executor *own = &findings->executors.items[executor];

    if (own->current == NO_INDEX || own->is_hidden || own->running_ns > findings->stall_ns)
        return false;
    /* A watcher may have seen it go on after its last sign of life. */
    for (size_t i = 0; i < findings->stalls.count; i++) {
        if (findings->stalls.items[i].is_open && findings->stalls.items[i].executor == executor)
            return false;
    }
    return true;
}
