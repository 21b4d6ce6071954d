/* The threads of a kymo recording: which runs each is in, and which functions it has open. */
#ifndef KYMO_HOST_PROFILE_WRITERS_H
#define KYMO_HOST_PROFILE_WRITERS_H

#include "host/profile/calls.h"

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

#endif
