/* What every output is made from. */
#ifndef KYMO_HOST_SUBJECT_H
#define KYMO_HOST_SUBJECT_H

#include "host/analyse/analysis.h"
#include "host/analyse/symbols.h"
#include "host/decode/read_ahead.h"

struct subject {
    /* As the user gave it. */
    const char *name;
    struct recording *recording;
    struct analysis *analysis;
    struct symbols *symbols;
    struct diagnostics *diagnostics;
    /* The next process of a recording that has several, or NULL. All share the diagnostics. */
    struct subject *next;
};

/* Takes a batch of events in time order, implied ones included. False stops the walk. */
typedef bool event_sink(void *context, const struct event *events,
                        const struct attribution *attributions, size_t count);

/* Feeds every event to the analysis, and to `sink` unless it is NULL. False on an error. */
bool walk_events(const struct subject *subject, event_sink *sink, void *context);

struct time_range {
    uint64_t first_ns;
    uint64_t last_ns;
};

/* It costs decoding all the events. */
struct time_range find_time_range(const struct subject *subject);

/* The name of a Linux thread, or NULL. */
const char *thread_name(const struct subject *subject, uint32_t thread);

#endif
