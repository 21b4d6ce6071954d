/* The state that a kymo recording's events build up: of executors, threads, wake-ups and death. */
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
    bool has_gap;
    uint64_t seen_ns;
    /* The index in `writers` of the thread that called its latest hook, or NO_INDEX. */
    uint32_t writer;
    uint64_t last_end_ns;
    /* No hook event of this executor has been lost since this time. */
    uint64_t known_since_ns;
    /* The rest is only for a timeline or a range. `wake` numbers the run's wake-up. */
    uint64_t wake;
    struct range_time preempted;
    /* The end of the latest run that was emitted. */
    uint64_t emitted_until_ns;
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
    /* Long wake delays that have no note. */
    LIST(struct delay) found_wakes;
};

/* A hook's event, together with the RUN_TASK or RUN_LENGTH before it. */
struct hook {
    enum role role;
    uint64_t ns;
    uint32_t executor;
    uint32_t node;
    uint32_t writer;
    uint64_t task_id;
    bool has_length;
    uint64_t run_ticks;
    /* Why the run ended, as an enum kymo_reason. */
    uint32_t reason;
    /* The hook cancels the open run. */
    bool is_void;
};

/* Whether individual runs are needed, and not only their sums. */
static inline bool follows_each_run(const struct phases *phases)
{
    return phases->timeline != NULL || phases->profile->is_filtered;
}

void phases_free(struct phases *phases);

/* Adds the executor if need be. */
struct executor_state *phase_of(struct phases *phases, uint32_t executor);

void take_hook(struct phases *phases, const struct hook *hook);

/* Takes an interrupt out of idle or overhead time. A run's own length already lacks it. */
void take_interrupt(struct phases *phases, uint32_t index, uint64_t start_ns, uint64_t end_ns);

/* Records that the executor's hook events after `seen_ns` may be missing. */
void mark_gap(struct phases *phases, uint32_t executor, uint64_t seen_ns);

/* Ends the executor's present phase, other than by the end of a run. */
void close_phase(struct phases *phases, uint32_t index, uint64_t ns, bool is_last);

/* Adds a run that a note reports as open, unless events show that it has ended since. */
void take_open_run(struct phases *phases, const struct holdup *noted);

/* Ends each phase at `last_ns` or at its gap, and applies the recording's totals. */
void phases_finish(struct phases *phases, uint64_t last_ns, struct diagnostics *diagnostics);

/* The same for a copy of the phases of a live stream, whose notes are ahead of its events. */
void phases_finish_early(struct phases *phases, const struct progress *progress,
                         struct diagnostics *diagnostics);

/* Passes a run to the timeline and the range filter. It sets `run.own` from `preempted`. */
void emit_run(struct phases *phases, struct seen_run run, struct range_time preempted);

/* Emits the executor's long runs that ended by `ns` and are known only from notes. */
void emit_long_runs(struct phases *phases, uint32_t executor, uint64_t ns);

/* Call this before emitting an interrupt, since no earlier run can be emitted after it. */
void emit_before_interrupt(struct phases *phases, uint32_t executor, uint64_t start_ns);

/* Completes a run that lost its end event from the table of long runs. False if it is not there. */
bool restore_run_end(struct phases *phases, struct run *run);

#define RUNS_NESTED_MAX 16u

struct writer_run {
    uint32_t executor;
    uint32_t node;
    uint64_t task_id;
    uint64_t start_ns;
    /* The depth of the call stack when the run began. */
    size_t calls_below;
    /* The thread's interrupt nesting depth when the run began. */
    uint32_t interrupts;
};

struct writer {
    uint32_t thread;
    /* The executor of its latest hook, or NO_INDEX. */
    uint32_t executor;
    /* The executor of its latest hook outside all runs and interrupts, or NO_INDEX. */
    uint32_t base;
    /* Its interrupt nesting depth, and when the outermost interrupt began. */
    uint32_t interrupts;
    uint64_t interrupted_ns;
    interrupt_stack open_interrupts;
    /* Its time up to here has been accounted for. Zero after a loss. */
    uint64_t occupied_ns;
    /* `runs` is valid: none of its events were lost since a hook or RUN_CONTINUES set it. */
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

/* Returns the thread's index, and adds it if it is new. Returns NO_INDEX past THREADS_MAX. */
uint32_t find_writer(struct writers *writers, uint32_t thread);

void writer_begins_run(struct writers *writers, struct writer *writer, struct writer_run run);
void writer_ends_run(struct writers *writers, struct writer *writer, uint32_t executor);
void writer_calls(struct writers *writers, struct writer *writer, const struct event *event);

/* Returns the writer's innermost run, or else its latest executor. `writer` may be NULL. */
struct attribution attribute(const struct writer *writer);

/* Whether its innermost code is an interrupt's handler, and not a run. */
bool is_in_handler(const struct writer *writer);

/* Closes the writer's calls and forgets its runs, after some of its events were lost. */
void writer_lost_track(struct writers *writers, struct writer *writer);

/* Closes the parked calls of a task that will never return from them. */
void close_parked_calls(struct writers *writers, uint64_t task_id);

void forget_all_runs(struct writers *writers);

/* Closes every call where its thread was last seen. */
void close_all_calls(struct writers *writers);

/* Closes every call that is still open, and frees everything. */
void writers_close(struct writers *writers);

/* Ends the writer's interrupts at `level` and deeper. `exit` is NULL if none was seen. */
void draw_interrupts(struct phases *phases, struct writer *writer, uint32_t level, uint64_t ns,
                     const struct event *exit);

/* Call this before a run ends. If it preempted another run, that one loses the time. */
void end_preempting_run(struct phases *phases, const struct writer *writer, uint32_t executor,
                        uint64_t ns);

#define TIED_BEGINS_MAX 32u

struct pending_wake {
    uint64_t key;
    uint64_t ns;
    /* The number that timeline_wake gave it, or 0. */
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

/* Frees all wake-ups that have not yet led to a run. */
void wakes_clear(struct wakes *wakes);

struct death {
    /* A ring of the latest events. `count` is the number ever added. */
    struct last_event latest[LAST_EVENTS_KEPT];
    uint64_t count;
    /* The thread that crashed continued, so the program's own handler recovered. */
    bool has_recovered;
    /* How many events the failed core has written, counted from its fatal error. */
    uint64_t events_since_fatal;
};

/* Whether the recording may end in a death, so that death_take is worth calling. */
bool may_have_died(const struct recording *recording);

/* Whether the event is bookkeeping or the fatal error itself. The last events omit those. */
bool is_mark(const struct event *event);

void death_take(struct death *death, struct analysis *analysis, const struct event *event,
                struct attribution attribution);

/* Adds the writer's open calls and interrupt state to the fatal error that it just recorded. */
void death_locate(struct analysis *analysis, const struct writer *writer);

/* Sets `cores_in_handlers`. Call it after the last event, and before writers_close. */
void death_find_handlers(struct analysis *analysis, const struct writers *writers);

/* Completes the profile's fatal error and last events. */
void death_finish(const struct death *death, struct analysis *analysis);

#endif
