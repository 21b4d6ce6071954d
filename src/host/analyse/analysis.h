/* The one analysis behind every output. It takes events in causal order, at least. */
#ifndef KYMO_HOST_ANALYSIS_H
#define KYMO_HOST_ANALYSIS_H

#include "host/analyse/findings.h"
#include "host/decode/recording.h"

/* Whose event it was. For a switch, or a run's begin or end, the task is the one that it names. */
struct attribution {
    /* Positions in the findings, or NO_INDEX. */
    uint32_t task;
    uint32_t executor;
    /* The Linux thread, or 0. */
    uint32_t thread;
};

struct analysis;

struct analysis *analysis_open(const struct recording *recording, uint64_t stall_ns,
                               struct diagnostics *diagnostics);

/* `attributions` may be NULL; otherwise it gets one for each event. */
void analysis_feed(struct analysis *analysis, const struct event *events, size_t count,
                   struct attribution *attributions);

/* Names are valid at any time, and figures after analysis_finish. */
const struct findings *analysis_findings(const struct analysis *analysis);

/*
 * The figures so far, with what is still open, as a copy from findings_copy that the caller frees.
 * The analysis goes on unchanged. Warnings are those that hold now, so each call repeats them.
 */
void analysis_peek(const struct analysis *analysis, const struct progress *progress,
                   struct findings *findings, struct diagnostics *diagnostics);

void analysis_finish(struct analysis *analysis);
void analysis_close(struct analysis *analysis);

#endif
