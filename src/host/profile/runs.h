/* Follows a kymo recording's events: what each executor and each thread is doing, and how it ended.
 */
#ifndef KYMO_HOST_PROFILE_RUNS_H
#define KYMO_HOST_PROFILE_RUNS_H

#include "host/profile/totals.h"
#include "host/profile/tracker.h"

struct executor_state {
    enum kymo_phase phase;
    uint64_t since;
    uint32_t node;
    uint64_t task_id;
    bool saw_begin;
    /* Events may be missing after `seen_ns`, so the run is known to last only that long. */
    bool is_cut;
    uint64_t seen_ns;
    /* The position among the writers of the thread that called its latest hook, or NO_INDEX. */
    uint32_t writer;
    uint64_t last_end_ns;
    /* None of its hooks after this is missing. */
    uint64_t known_since_ns;
    /* The rest is for a timeline or a cut. The wake-up that led to the run, and what preempted it.
     */
    uint64_t wake;
    struct cut_time preempted;
    /* The end of the latest run that was handed on. */
    uint64_t told_until_ns;
};

struct phases {
    const struct recording *recording;
    struct profile *profile;
    /* May be NULL. */
    struct timeline *timeline;
    LIST(struct executor_state) executors;
    struct longest_runs longest;
    bool has_overlong_run;
    struct delay_tracker delays;
};

/* A hook's event, with what the event before it adds. */
struct hook {
    enum role role;
    uint64_t ns;
    uint32_t executor;
    uint32_t node;
    uint32_t writer;
    uint64_t task_id;
    bool has_length;
    uint64_t run_ticks;
    /* For an end, of enum kymo_reason. */
    uint32_t reason;
    /* It takes back the open run. */
    bool is_void;
};

/* Whether each run matters, and not only the sums. */
static inline bool follows_each_run(const struct phases *phases)
{
    return phases->timeline != NULL || phases->profile->is_cut;
}

void phases_free(struct phases *phases);

/* Adds the executor if need be. */
struct executor_state *phase_of(struct phases *phases, uint32_t executor);

void take_hook(struct phases *phases, const struct hook *hook);

/* Takes an interrupt out of idle or overhead time. A run's own length already lacks it. */
void take_interrupt(struct phases *phases, uint32_t index, uint64_t start_ns, uint64_t end_ns);

/* The executor's hooks after `seen_ns` may be missing. */
void cut_phase(struct phases *phases, uint32_t executor, uint64_t seen_ns);

/* Ends the executor's present phase, other than by the end of a run. */
void close_phase(struct phases *phases, uint32_t index, uint64_t ns, bool is_last);

/* Takes a run that a note tells of as open, unless events show that it has ended since. */
void take_open_run(struct phases *phases, const struct holdup *noted);

/* Ends every phase that was not cut at `last_ns`, and applies the recording's totals. */
void phases_finish(struct phases *phases, uint64_t last_ns, struct diagnostics *diagnostics);

/* The same for a copy of them, while the stream goes on. Its notes are ahead of its events. */
void phases_finish_early(struct phases *phases, const struct progress *progress,
                         struct diagnostics *diagnostics);

/* `run` needs no time of its own: that follows from what `preempted` it. */
void hand_on_run(struct phases *phases, struct seen_run run, struct cut_time preempted);

/* Hands on the executor's remembered runs that ended by then, and that no event has told of. */
void recall_runs(struct phases *phases, uint32_t executor, uint64_t ns);

/* Before an interrupt of the executor is handed on, since no earlier run can come after that. */
void recall_before_interrupt(struct phases *phases, uint32_t executor, uint64_t start_ns);

/* Makes a run that lost its end whole, if it is remembered. */
bool recall_end(struct phases *phases, struct run *run);

#define RUNS_NESTED_MAX 16u

struct writer_run {
    uint32_t executor;
    uint32_t node;
    uint64_t task_id;
    uint64_t start_ns;
    /* The depth of the call stack when the run began. */
    size_t calls_below;
    /* The interrupts that its thread was in then. */
    uint32_t interrupts;
};

struct writer {
    uint32_t thread;
    /* The executor of its latest hook, or NO_INDEX. */
    uint32_t executor;
    /* That of its latest hook outside all runs and interrupts, or NO_INDEX. */
    uint32_t base;
    /* The interrupts that it is in, and when the outermost began. */
    uint32_t interrupts;
    uint64_t interrupted_ns;
    /* Kept only for a timeline or a cut. */
    interrupt_stack open_interrupts;
    /* Its runs are known: no event of its own was lost since a hook or a mark told of them. */
    bool knows_runs;
    uint64_t last_ns;
    LIST(struct writer_run) runs;
    struct call_stack stack;
    /* The task whose calls it last parked. */
    uint64_t parked_task_id;
};

/* A fiber's calls stay open while it is switched out, and it may go on in another thread. */
struct parked_calls {
    uint64_t task_id;
    uint64_t parked_ns;
    struct call_stack stack;
};

struct writers {
    struct analysis *analysis;
    struct id_map by_thread;
    LIST(struct writer) list;
    struct id_map parked_by_task;
    LIST(struct parked_calls) parked;
};

/* The thread's position, or NO_INDEX past THREADS_MAX. */
uint32_t find_writer(struct writers *writers, uint32_t thread);

void writer_begins_run(struct writers *writers, struct writer *writer, struct writer_run run);
void writer_ends_run(struct writers *writers, struct writer *writer, uint32_t executor);
void writer_calls(struct writers *writers, struct writer *writer, const struct event *event);

/* Its innermost run, or else the executor of its latest hook. `writer` may be NULL. */
struct attribution attribute(const struct writer *writer);

/* Whether its innermost code is an interrupt's handler, and not a run. */
bool is_in_handler(const struct writer *writer);

/* Some of its events were lost, so all that was open is closed where it was last seen. */
void writer_lost_track(struct writers *writers, struct writer *writer);

/* The task is gone, and will never return from its parked calls. */
void close_parked_calls(struct writers *writers, uint64_t task_id);

void forget_all_runs(struct writers *writers);

/* Closes every call where its thread was last seen. */
void close_all_calls(struct writers *writers);

/* Closes every call that is still open, and frees everything. */
void writers_close(struct writers *writers);

/* The writer leaves all but `level` of its interrupts. `exit` is NULL if none was seen. */
void end_interrupts(struct phases *phases, struct writer *writer, uint32_t level, uint64_t ns,
                    const struct event *exit);

/* Before the writer ends its run on that executor, if it has one. */
void end_preempting_run(struct phases *phases, const struct writer *writer, uint32_t executor,
                        uint64_t ns);

#define TIED_BEGINS_MAX 32u

struct pending_wake {
    uint64_t key;
    uint64_t ns;
    /* The timeline's, or 0. */
    uint64_t number;
};

struct wakes {
    struct analysis *analysis;
    struct id_map by_key;
    LIST(struct pending_wake) pending;
    /* The runs that began at `tied_ns` with no wake-up before them. */
    uint64_t tied_ns;
    size_t tied_count;
    struct tied_begin {
        uint64_t key;
        uint32_t ring;
    } tied[TIED_BEGINS_MAX];
};

void wakes_take_wake(struct wakes *wakes, uint32_t node, uint64_t task_id,
                     const struct event *event, struct attribution waker);

/* Returns the timeline's number for the wake-up that led to the run, or 0. */
uint64_t wakes_take_begin(struct wakes *wakes, uint32_t node, uint64_t task_id,
                          const struct event *event);
void wakes_take_task_end(struct wakes *wakes, uint64_t task_id);

/* Forgets every wake-up that has not led to a run, and frees all. */
void wakes_clear(struct wakes *wakes);

struct death {
    /* The latest LAST_EVENTS_KEPT of `count`. */
    struct last_event latest[LAST_EVENTS_KEPT];
    uint64_t count;
    /* The thread that crashed went on afterwards, so a handler of the program's mended it. */
    bool went_on;
    /* How many events the core of a fatal error has had from that on. */
    uint64_t events_since_fatal;
};

/* Whether the recording may end in a death, so that death_take is worth calling. */
bool may_have_died(const struct recording *recording);

/* It only says who wrote what and when, or is the fatal error itself, so it is no last event. */
bool is_mark(const struct event *event);

void death_take(struct death *death, struct analysis *analysis, const struct event *event,
                struct attribution attribution);

/* Adds where the writer is to the fatal error that it has just recorded. */
void death_locate(struct analysis *analysis, const struct writer *writer);

/* After the last event, and while the writers are open. */
void death_find_handlers(struct analysis *analysis, const struct writers *writers);

/* Completes the profile' fatal error and last events. */
void death_finish(const struct death *death, struct analysis *analysis);

#endif
