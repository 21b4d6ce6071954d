/* A watched process's figures at one moment, from its totals alone. */
#ifndef KYMO_HOST_SAMPLE_H
#define KYMO_HOST_SAMPLE_H

#include "host/analyse/analysis.h"
#include "host/source/watch.h"

struct sample {
    struct recording *recording;
    struct analysis *analysis;
    /* Those of the analysis, which has finished. */
    const struct findings *findings;
};

/* Free the sample either way. */
bool take_sample(struct sample *sample, const struct watch *watch, uint64_t stall_ns,
                 struct diagnostics *diagnostics);
void sample_free(struct sample *sample);

#endif
