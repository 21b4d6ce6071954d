/*
 * Sees stalls in a live region, and finds their causes and stacks from outside. All calls are for
 * one thread.
 */
#ifndef KYMO_HOST_SAMPLER_WATCHER_H
#define KYMO_HOST_SAMPLER_WATCHER_H

#include "host/decode/noted_stalls.h"
#include "host/input/follow.h"

/* What the watchers of several processes share. It must outlast them. */
struct sampler *sampler_open(uint64_t stall_ns);
void sampler_close(struct sampler *sampler);

/* A look this often finds each stall in time to sample it. A busy program gets more, to see more.
 */
uint64_t idle_look_ns(const struct sampler *sampler);
#define BUSY_LOOKS 3u

/*
 * The watch must outlast it. With `samples_between_runs`, time between runs is sampled too, since
 * the program may later bill it as a run.
 */
struct watcher *watcher_open(struct sampler *sampler, const struct watch *watch,
                             bool samples_between_runs);
void watcher_close(struct watcher *watcher);

/* It holds only during the call of the listener. Its texts are not yet safe for a terminal. */
struct seen_stall {
    uint64_t pid;
    const char *process;
    const char *task;
    const char *executor;
    uint32_t executor_number;
    /* The program's uptime. */
    uint64_t start_ns;
    uint64_t duration_ns;
    bool is_open;
    const struct explanation *why;
};

typedef void stall_listener(void *context, const struct seen_stall *stall);

/*
 * Returns the nanoseconds until it wants to look again. The listener, which may be NULL, hears of
 * each stall soon after its end, and of one that goes on after 1 s and then at doubling lengths.
 */
uint64_t watcher_look(struct watcher *watcher, stall_listener *listener, void *context);

/* Tells at once of all stalls that have ended and were not yet told of. Call it before finishing.
 */
void watcher_flush(struct watcher *watcher, stall_listener *listener, void *context);

/* Tells of each stall that was open at the latest look. */
void watcher_tell_open(struct watcher *watcher, stall_listener *listener, void *context);

/* It changes when watcher_note has more to say. */
uint64_t watcher_version(const struct watcher *watcher);

/* Adds the notes of the stalls that it has told of, and of those that are open. */
void watcher_note(struct watcher *watcher, struct note_list *notes);

/* Stalls longer than this are left to another watcher. */
void watcher_leave_stalls(struct watcher *watcher, uint64_t longer_than_ns);

/* Adds the notes of all that it has seen, and of `others`, which may be NULL. Then close it. */
void watcher_finish(struct watcher *watcher, const struct noted_stalls *others,
                    struct note_list *notes);

/* A watcher for source_choice. */
extern const struct onlooker stall_onlooker;

#endif
