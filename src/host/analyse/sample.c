#include "host/analyse/sample.h"

bool take_sample(struct sample *sample, const struct watch *watch, uint64_t stall_ns,
                 struct diagnostics *diagnostics)
{
    struct note_list stalls = {0};

    if (watch->has_entry)
        read_run_entry(watch->entry, &(struct run_entry){0}, &stalls);

    struct source source = {.stream = watch_snapshot(watch, true, &stalls, diagnostics)};

    *sample = (struct sample){recording_open(&source, diagnostics), NULL, NULL};
    if (sample->recording == NULL)
        return false;
    sample->analysis = analysis_open(sample->recording, stall_ns, diagnostics);
    analysis_finish(sample->analysis);
    sample->findings = analysis_findings(sample->analysis);
    return true;
}

void sample_free(struct sample *sample)
{
    if (sample->analysis != NULL)
        analysis_close(sample->analysis);
    recording_close(sample->recording);
    *sample = (struct sample){0};
}
