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
    /* The analysis owns this. Its `next` is the next session's profile. */
    struct profile *profile;
    struct symbols *symbols;
    struct session *next;
    uint32_t position;

    /* These three are the same in every session. The range is from --since and --until. */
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
        /* `ns` counts from 1970. */
        BOUND_DATE,
        /* `ns` counts from local midnight, on whichever day fits the recording. */
        BOUND_TIME_OF_DAY
    } kind;
    uint64_t ns;
};

/* Limits every process to a range. Call it before any walk. Returns false on an error. */
bool filter_by_bounds(struct session *first, struct time_bound since, struct time_bound until);
void filter_by_range(struct session *first, struct time_range range);

/* Analyses every process and names its addresses, for a report. Returns false on an error. */
bool analyse_processes(const struct session *first);

/* The same in time order. It is slower, but gives tasks the indexes that walk_slices uses. */
bool analyse_processes_in_time_order(const struct session *first);

/* The last step of those two functions, for one process. */
void name_addresses(const struct session *session);

static inline size_t process_count(const struct session *session)
{
    return session->recordings != NULL ? session->recordings->list.count : 1;
}

/* Returns the session in the list that has this profile. */
const struct session *session_of(const struct session *first, const struct profile *profile);

/* Returns the process with the most run time, and warns if there are others. */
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

/* Like event_sink, for a batch of events that all belong to `process`. */
typedef bool process_sink(void *context, const struct session *process, const struct event *events,
                          const struct attribution *attributions, size_t count);

/*
 * Walks all processes' events in time order, and ties in the order of the list. Only processes that
 * overlap in time take memory at once. The analyses are left unfinished.
 */
bool walk_processes(const struct session *first, process_sink *sink, void *context);

/* The name of a Linux thread, or NULL. */
const char *thread_name(const struct session *session, uint32_t thread);

/* The frame at an event's code address, or NULL if it has none. It is valid until the next call. */
static inline const struct frame *event_frame(const struct session *session,
                                              const struct event *event)
{
    return (event->traits & TRAIT_CODE) != 0 ? symbols_event_frame(session->symbols, event) : NULL;
}

struct snapshot {
    struct recording *recording;
    struct analysis *analysis;
    /* The analysis owns this, and has finished. */
    const struct profile *profile;
};

/* Analyses a watched region's totals. Free the snapshot even if this fails. */
bool take_snapshot(struct snapshot *snapshot, const struct watch *watch, uint64_t stall_ns,
                   struct diagnostics *diagnostics);
/* The same for any stream with totals. It takes over the blob. */
bool analyse_snapshot(struct snapshot *snapshot, struct blob stream, uint64_t stall_ns,
                      struct diagnostics *diagnostics);
void snapshot_free(struct snapshot *snapshot);

#endif
