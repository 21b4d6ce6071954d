/* An open source: for each of its processes, the recording, its analysis and its symbols. */
#ifndef KYMO_HOST_PROFILE_SESSION_H
#define KYMO_HOST_PROFILE_SESSION_H

#include "host/decode/recording.h"
#include "host/decode/replay.h"
#include "host/profile/analysis.h"
#include "host/region/watch.h"
#include "host/symbols/symbols.h"

/* There is one for each process, in a list by order of start. */
struct session {
    /* The source's name, as the user gave it. */
    const char *name;
    struct recording *recording;
    struct analysis *analysis;
    /* That of the analysis. Its `next` goes along with the session's. */
    struct profile *profile;
    struct symbols *symbols;
    struct session *next;
    uint32_t position;

    /* These three are the same in all. The range is what --since and --until leave. */
    struct diagnostics *diagnostics;
    struct time_range range;
    struct recording_set *recordings;
};

/*
 * Makes the list from a first session that has only its name and diagnostics. It takes over
 * `source`. False on an error. Call close_processes either way.
 */
bool open_processes(struct session *first, struct source *source, uint64_t stall_ns);
void close_processes(struct session *first);

/* A value of --since or --until. */
struct time_bound {
    enum {
        BOUND_NONE,
        BOUND_UPTIME,
        BOUND_AFTER_FIRST,
        BOUND_BEFORE_LAST,
        /* Since 1970. */
        BOUND_DATE,
        /* Since local midnight, on whichever day fits the recording. */
        BOUND_TIME_OF_DAY
    } kind;
    uint64_t ns;
};

/* Limits all to a range, before any walk. False, with an error, if that cannot be. */
bool cut_to_bounds(struct session *first, struct time_bound since, struct time_bound until);
void cut_processes(struct session *first, struct time_range range);

/* Makes every process's profile whole, for a report. False on an error. */
bool analyse_processes(const struct session *first);

/* The same, more slowly, so that tasks have the positions that walk_slices gives them. */
bool analyse_processes_in_time_order(const struct session *first);

/* The last step of those two, for one process. */
void name_addresses(const struct session *session);

static inline size_t process_count(const struct session *session)
{
    return session->recordings != NULL ? session->recordings->list.count : 1;
}

/* The one among `first` and those after it that has this profile. */
const struct session *session_of(const struct session *first, const struct profile *profile);

/* For a view of one process: the one with the most run time. It warns if there are others. */
struct session *pick_one_process(struct session *first);

/* Takes a batch of events in time order, implied ones included. False stops the walk. */
typedef bool event_sink(void *context, const struct event *events,
                        const struct attribution *attributions, size_t count);

/* Feeds one process's events to its analysis, and to `sink` if there is one. False on an error. */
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
 * walk_events for the whole list, in time order; at one time, the earlier process comes first.
 * Only those that overlap in time take memory at once. The analyses are left unfinished.
 */
bool walk_processes(const struct session *first, process_sink *sink, void *context);

/* The name of a Linux thread, or NULL. */
const char *thread_name(const struct session *session, uint32_t thread);

/* The place that an event's data points to, or NULL if it is no address. It holds until the next
 * call. */
static inline const struct frame *event_frame(const struct session *session,
                                              const struct event *event)
{
    return (event->traits & TRAIT_CODE) != 0 ? symbols_event_frame(session->symbols, event) : NULL;
}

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
