/*
 * Sees stalls in a live region, and finds their causes and stacks from outside. All calls are for
 * one thread.
 */
#ifndef KYMO_HOST_SAMPLER_WATCHER_H
#define KYMO_HOST_SAMPLER_WATCHER_H

#include "host/input/follow.h"
#include "host/model/stall.h"

/* What the watchers of several processes share. It must outlast them. */
struct sampler *sampler_open(uint64_t threshold_ns, bool forbids_breakpoints);
void sampler_close(struct sampler *sampler);

/* Looking this often finds each stall in time to sample it. A busy program gets more looks. */
uint64_t idle_look_ns(const struct sampler *sampler);
#define BUSY_LOOKS 3u

/* Whose a stall is. The texts are not yet safe for a terminal. */
struct stall_owner {
    uint64_t pid;
    const char *process;
    const char *task;
    const char *executor;
    /* The time of day at which the stall began. */
    uint64_t unix_ns;
};

/*
 * It is called for each stall soon after its end, and for one that goes on after 1 s and then at
 * doubling lengths. What it gets holds only during the call.
 */
typedef void stall_listener(void *context, const struct stall *stall,
                            const struct stall_owner *owner);

struct watcher_options {
    /* It may be NULL. */
    stall_listener *listener;
    void *context;
    /* The program may later turn time between runs into a run, so that is sampled too. */
    bool samples_between_runs;
    /* Longer stalls are left to another watcher. Zero is no limit. */
    uint64_t longest_ns;
    /* For a mirror: kymo saw the process begin, so it cannot have hung unseen. */
    bool is_new;
};

/* The watch must outlast it. */
struct watcher *watcher_open(struct sampler *sampler, const struct watch *watch,
                             struct watcher_options options);
void watcher_close(struct watcher *watcher);

/* Returns the nanoseconds until it wants to look again. It never waits for names. */
uint64_t watcher_look(struct watcher *watcher);

/* Whether a stall is open that has no sample yet. */
bool watcher_lacks_stack(const struct watcher *watcher);

/* Adds copies of the latest stalls that have ended, and of those that are open. */
void watcher_copy_recent(const struct watcher *watcher, stall_list *stalls);

/* It changes when watcher_note has more to say. */
uint64_t watcher_version(const struct watcher *watcher);

/* Every stall that ended before this uptime is in its notes. */
uint64_t watcher_named_until_ns(const struct watcher *watcher);

/* Adds the notes of the stalls that are named so far, open ones included. */
void watcher_note(const struct watcher *watcher, struct note_list *notes);

/*
 * For a process that has ended or is no longer watched. It returns false while names are still
 * being found, unless `waits`, and may then be called again.
 */
bool watcher_stop(struct watcher *watcher, bool waits);

/* Stops it, and adds the notes of all that it has seen, and of `others`, which may be NULL. */
void watcher_finish(struct watcher *watcher, const struct stall_table *others,
                    struct note_list *notes);

/* A watcher for a command that reads one live process. */
extern const struct sampler_hooks process_sampler_hooks;

#endif
