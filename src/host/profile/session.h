/* What every output is made from. */
#ifndef KYMO_HOST_PROFILE_SESSION_H
#define KYMO_HOST_PROFILE_SESSION_H

#include "host/decode/recording.h"
#include "host/decode/replay.h"
#include "host/profile/analysis.h"
#include "host/symbols/symbols.h"

struct session {
    /* As the user gave it. */
    const char *name;
    struct recording *recording;
    struct analysis *analysis;
    struct symbols *symbols;
    struct diagnostics *diagnostics;
    /* What --since and --until leave. The same in all. */
    struct time_range range;
    /* The next process of a recording that has several, or NULL. All share the diagnostics. */
    struct session *next;
    /* Its place in that chain, which is in order of start. */
    uint32_t position;
    /* The same in all. The first session owns it. */
    struct recording_set *recordings;
};

/*
 * Makes the chain of a session that has only its name and diagnostics. It takes over `source`.
 * False on an error. Call close_processes either way.
 */
bool open_processes(struct session *first, struct source *source, uint64_t stall_ns);
void close_processes(struct session *first);

/* Before any walk. */
void cut_processes(struct session *first, struct time_range range);

/* Runs and finishes every process's analysis, for a report. False on an error. */
bool analyse_processes(const struct session *first);

/* The same, more slowly, so that tasks have the positions that walk_slices gives them. */
bool analyse_processes_in_time_order(const struct session *first);

static inline size_t process_count(const struct session *session)
{
    return session->recordings != NULL ? session->recordings->list.count : 1;
}

/* The launched command, or else the first process; of its images, the last. */
const struct session *main_process(const struct session *first);

/* For a view of one process: the one with the most run time. It warns if there are others. */
struct session *pick_one_process(struct session *first);

/* Takes a batch of events in time order, implied ones included. False stops the walk. */
typedef bool event_sink(void *context, const struct event *events,
                        const struct attribution *attributions, size_t count);

/* Feeds one process's events to its analysis, and to `sink` unless it is NULL. False on an error.
 */
bool walk_events(const struct session *session, event_sink *sink, void *context);

/*
 * Analyses one process again, for its slices, and its events unless `take_events` is NULL. Both get
 * the sink's context. The process's own analysis is left as it is.
 */
bool walk_slices(const struct session *process, struct slice_sink sink, event_sink *take_events);

/* The same, for events that are all of `process`. */
typedef bool process_sink(void *context, const struct session *process, const struct event *events,
                          const struct attribution *attributions, size_t count);

/*
 * walk_events for the whole chain, in time order; at one time, the earlier process comes first.
 * Only those that overlap in time take memory at once. The analyses are left unfinished.
 */
bool walk_processes(const struct session *first, process_sink *sink, void *context);

/* Over the chain from `session` on. It costs decoding all the events. */
struct time_range find_time_range(const struct session *session);

/* The name of a Linux thread, or NULL. */
const char *thread_name(const struct session *session, uint32_t thread);

#endif
