/* The figures that the recorder keeps outside the rings, as a stream's notes give them. */
#ifndef KYMO_HOST_NOTED_FIGURES_H
#define KYMO_HOST_NOTED_FIGURES_H

#include "format/note.h"
#include "format/region.h"
#include "host/util/memory.h"

#define NOTED_NODES_MAX 65536u
#define NOTED_EXECUTORS_MAX 4200u

struct node_totals {
    uint32_t executor;
    uint32_t node;
    uint64_t runs;
    uint64_t run_ticks;
    uint64_t max_run_ticks;
    uint64_t max_run_end_ns;
    struct kymo_wake_totals wakes;
};

struct executor_totals {
    uint32_t executor;
    /* Of the phases that have ended. */
    uint64_t idle_ticks;
    uint64_t run_ticks;
    uint64_t interrupt_ticks;
    uint64_t overhead_ticks;
    uint64_t runs;
    uint64_t passes;
    uint64_t stalls;
    /* The phase that was open, its own length, and what had been taken out of it besides. */
    uint32_t phase;
    uint32_t node;
    uint64_t task;
    uint64_t open_ticks;
    uint64_t preempted_ticks;
    /* The open run ended during the copy, so its node's totals have it. */
    bool has_ended;
};

/* A run, a pass or a wake delay. */
struct holdup {
    uint32_t executor;
    /* Not for a pass. */
    uint32_t node;
    union {
        uint64_t task;
        uint64_t runs_in_pass;
        uint64_t waker;
    };
    uint64_t ticks;
    uint64_t preempted_ticks;
    uint64_t end_ns;
    /* Only for a pass. */
    bool is_open;
    struct kymo_filler fillers[KYMO_FILLERS];
};

struct noted_holdups {
    /* By rising length, and within it by end, once the notes are settled. No two are the same. */
    LIST(struct holdup) list;
    /* Every one at least this long is in the list. */
    uint64_t floor_ticks;
    /* For passes and waits, how many that ended were over the default threshold. */
    uint64_t default_count;
};

struct noted_figures {
    LIST(struct node_totals) nodes;
    LIST(struct executor_totals) executors;
    /* By node, with NULL where there are none. */
    LIST(struct kymo_node_histograms *) histograms;
    /* By kymo_holdup_kind. Recent stalls are among the runs. */
    struct noted_holdups holdups[KYMO_RECENT_STALLS];
    /* By executor, the latest that a fetch found open; `end_ns` is when, and 0 if it never did. */
    LIST(struct holdup) open_runs;
    /* By executor, as of the latest fetch that told. */
    LIST(uint64_t) passes;
    LIST(uint64_t) runs_in_passes;
};

/* Takes the fields after a note's kind. It leaves kinds alone that are not figures. */
void parse_figures(struct noted_figures *figures, uint64_t kind, struct kymo_note_parser *parser);

/* After the last note. */
void settle_figures(struct noted_figures *figures);

/* The order of a settled list. */
int by_length_and_end(const void *left, const void *right);

void noted_figures_free(struct noted_figures *figures);

#endif
