/* The analysis behind every output. Events must arrive in causal order or in time order. */
#ifndef KYMO_HOST_PROFILE_ANALYSIS_H
#define KYMO_HOST_PROFILE_ANALYSIS_H

#include "host/decode/recording.h"
#include "host/model/slice.h"

struct analysis;

struct analysis *analysis_open(const struct recording *recording, uint64_t stall_ns,
                               struct diagnostics *diagnostics);

/* The same for a range. With a `sink`, which may be NULL, events must come in time order. */
struct analysis *analysis_open_range(const struct recording *recording, uint64_t stall_ns,
                                     struct time_range range, const struct slice_sink *sink,
                                     struct diagnostics *diagnostics);

/* `attributions` may be NULL; otherwise it gets one for each event. */
void analysis_feed(struct analysis *analysis, const struct event *events, size_t count,
                   struct attribution *attributions);

/* Names are valid at any time, and figures after analysis_finish. */
struct profile *analysis_profile(struct analysis *analysis);

/*
 * Copies the figures so far, including open runs, into `profile`, which the caller frees. The
 * analysis is unchanged. Each call repeats the warnings that still apply.
 */
void analysis_peek(const struct analysis *analysis, const struct progress *progress,
                   struct profile *profile, struct diagnostics *diagnostics);

void analysis_finish(struct analysis *analysis);

/* Warns, once, if firmware's times cannot be true. analysis_finish does this too. */
void analysis_check_counter(struct analysis *analysis);
void analysis_close(struct analysis *analysis);

#endif
