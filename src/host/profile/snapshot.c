#include "host/profile/snapshot.h"

bool take_snapshot(struct snapshot *snapshot, const struct watch *watch, uint64_t stall_ns,
                   struct diagnostics *diagnostics)
{
    struct note_list stalls = {0};

    if (watch->has_entry)
        read_run_entry(watch->entry, &(struct run_entry){0}, &stalls);

    struct source source = {.stream = watch_snapshot(watch, true, &stalls, diagnostics)};

    *snapshot = (struct snapshot){recording_open(&source, diagnostics), NULL, NULL};
    if (snapshot->recording == NULL)
        return false;
    snapshot->analysis = analysis_open(snapshot->recording, stall_ns, diagnostics);
    analysis_finish(snapshot->analysis);
    snapshot->profile = analysis_profile(snapshot->analysis);
    return true;
}

void snapshot_free(struct snapshot *snapshot)
{
    if (snapshot->analysis != NULL)
        analysis_close(snapshot->analysis);
    recording_close(snapshot->recording);
    *snapshot = (struct snapshot){0};
}
