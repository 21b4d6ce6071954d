/* The tracks of one process in a Perfetto trace, with a counter of each executor's load. */
#ifndef KYMO_HOST_EXPORT_PERFETTO_TRACKS_H
#define KYMO_HOST_EXPORT_PERFETTO_TRACKS_H

#include "host/export/perfetto/packets.h"
#include "host/model/slice.h"
#include "host/profile/session.h"

struct load {
    struct packets *packets;
    uint64_t track;
    struct time_range range;
    uint64_t interval_ns;
    /* The interval that is being summed. */
    uint64_t start_ns;
    double busy_ns;
    /* The counter's value so far, in hundredths of a percent, or -1. */
    long shown;
};

/* A round length that gives 200 to 2,000 intervals. */
uint64_t load_interval(uint64_t duration_ns);

struct load load_begin(struct packets *packets, uint64_t track, struct time_range range,
                       uint64_t interval_ns);

/* Runs must be added in time order. */
void load_add(struct load *load, const struct slice *run);

void load_finish(struct load *load);

struct track {
    /* 0 until it is declared. */
    uint64_t uuid;
    /* Slices whose begins wait for an enclosing slice's begin. The innermost is first. */
    LIST(struct slice) held;
};

struct executor_tracks {
    struct track runs;
    struct track system_events;
    struct track stalls;
    uint64_t stalled_until_ns;
    struct load load;
};

struct tracks {
    struct packets *packets;
    const struct session *process;
    const struct profile *profile;
    uint64_t parent;
    /* By executor. */
    struct executor_tracks *executors;
    LIST(struct track) lanes;
    LIST(struct track) states;
    LIST(struct track) threads;
    struct id_map thread_by_id;
    struct track unowned;
    struct track lost;
};

/* Declares the process and its executors. `load` is copied for each. */
void tracks_open(struct tracks *tracks, const struct session *process, struct load load);
void tracks_free(struct tracks *tracks);

/* NULL if it has none. */
struct executor_tracks *tracks_of_executor(const struct tracks *tracks, uint32_t executor);

/* Each result is valid until the next call. The first two fall back on the thread's track. */
struct track *run_track(struct tracks *tracks, struct attribution owner);
struct track *system_event_track(struct tracks *tracks, struct attribution owner);
struct track *call_track(struct tracks *tracks, const struct slice *call);
struct track *state_track(struct tracks *tracks, const struct slice *state);
struct track *gap_track(struct tracks *tracks, struct attribution owner);
struct track *stall_track(struct tracks *tracks, uint32_t executor);

/* Adds to `runs` how many it wrote. False on an error. */
bool write_slices(struct tracks *tracks, uint64_t *runs);

#endif
