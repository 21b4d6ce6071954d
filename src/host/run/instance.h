/*
 * An instance is one recorder under kymo run, the agent's or a program's own. It lasts from a start
 * or fork to an exit or exec.
 */
#ifndef KYMO_HOST_RUN_INSTANCE_H
#define KYMO_HOST_RUN_INSTANCE_H

#include "host/input/follow.h"
#include "host/proc/processes.h"
#include "host/run/flight_recording.h"
#include "host/run/pools.h"
#include "host/sampler/watcher.h"

/* What all instances of one run share. */
struct instance_settings {
    uint64_t stall_ns;
    bool keeps_all_events;
    struct sampler *sampler;
    stall_listener *listener;
    void *context;
    struct diagnostics *diagnostics;
    /* The folder of regions, and kymo's pid namespace, or 0 if /proc shows another one. */
    char *folder;
    uint64_t pid_namespace;
};

struct instance {
    const struct instance_settings *settings;
    /* The pid is 0 for a fork that could not be found. */
    struct registration registration;
    bool is_launched;
    /* Its process is known to have ended. */
    bool is_gone;
    /* It watched from outside a process that has since got a recorder. */
    bool is_superseded;
    /* The agent caught a crash, which the instance of the program's own recorder has a copy of. */
    bool has_handed_crash_over;
    struct kymo_crash *crash;
    /* Only the agent's instance has these. `own` is the program's own recorder, or NULL. */
    struct pool *pool;
    uint32_t slot;
    const struct instance *own;

    /* These are set once the region has a header. */
    struct watcher *watcher;
    struct watch watch;
    /* With --all-events: its stream so far, and the error that cut it short, or 0. */
    struct follower *follower;
    struct blob stream;
    int stream_error;
    /* These are kept even with --all-events, in case the disk fills up. */
    struct stall_events excerpts;

    uint64_t next_poll_ns;
    /* Its state at the latest check, and when it was last seen recording. */
    enum kymo_ending ending;
    struct kymo_anchor last_seen;

    uint64_t stalls;
    uint64_t longest_stall_ns;

    /* The entry for other kymo commands: its file or -1, its contents, and when it was written. */
    int entry_file;
    struct run_entry entry;
    uint64_t published_ns;
    uint64_t published_version;
    /* Its stream in the latest checkpoint, and the watcher's version then. */
    struct blob summary;
    uint64_t summary_version;

    /* These are set when it ends. */
    struct kymo_region_view frozen;
    struct note_list notes;
    int status;
};

/* Both take over the registration's descriptors. For a slot, the pool has the memory. */
struct instance *instance_open(const struct instance_settings *settings,
                               const struct registration *registration);
struct instance *instance_open_slot(const struct instance_settings *settings,
                                    const struct registration *registration, struct pool *pool,
                                    uint32_t slot);

/* For a process that is watched from outside. It takes over the watch, which is a mirror. */
struct instance *instance_open_mirror(const struct instance_settings *settings,
                                      const struct watch *watch, bool is_new);
void instance_close(struct instance *instance);

/* Samples, publishes and copies events as they are due, and sets `next_poll_ns`. */
void instance_poll(struct instance *instance);

/* Reads /proc to set `ending`. */
void instance_check_life(struct instance *instance);

/* Stops its watcher, which announces the last stalls. False if it has no region yet. */
bool instance_stop_watching(struct instance *instance);

/* Rewrites the entry that other kymo commands read. */
void instance_publish(struct instance *instance, const struct note_list *stalls, uint64_t as_of_ns);

/* Freezes an instance that has a region. `status` is a wait status, or STATUS_UNKNOWN. */
void instance_end(struct instance *instance, enum kymo_ending ending, int status);

/* Has the program's own recorder tell of the crash that the agent caught. False if it cannot. */
bool take_crash_over(struct instance *own, const struct instance *agents);

/* Adds the notes of how it was launched and has ended, and of what the agent missed. */
void note_process(const struct instance *instance, int status, struct note_list *notes);

/* Abandons the stream of --all-events, and falls back on a flight recording. */
void stop_following(struct instance *instance, int error);

static inline bool is_from_agent(const struct instance *instance)
{
    return instance->pool != NULL;
}

/* Whether kymo finds its loops, and not the program's own hooks. */
static inline bool is_found_by_kymo(const struct instance *instance)
{
    return is_from_agent(instance) || instance->watch.is_mirror;
}

/* The process can write to its slot, so the fields cannot be trusted. */
static inline const struct kymo_pool_slot *slot_of(const struct instance *instance)
{
    return &instance->pool->header->slots[instance->slot];
}

/* Whether the agent kept counts for any class of --events. */
static inline bool has_sums(const struct instance *instance)
{
    return is_from_agent(instance) && slot_of(instance)->classes != 0;
}

static inline bool has_crashed(const struct kymo_region_view *view)
{
    return view->crash != NULL && kymo_load(&view->crash->signal) != 0;
}

/* Returns the flags for the exit note. */
static inline uint32_t process_flags(const struct instance *instance)
{
    return (instance->is_launched ? KYMO_PROCESS_WAS_LAUNCHED : 0) |
           (is_found_by_kymo(instance) ? KYMO_PROCESS_HAD_AGENT : 0);
}

bool instance_has_loop(const struct instance *instance);

/* Whether the program's own executors are on every thread on which the agent found a loop. */
bool instance_is_redundant(const struct instance *instance);

#endif
