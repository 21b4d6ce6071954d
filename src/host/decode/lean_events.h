/* Turns the single items of a lean build's hooks into the events that the full hooks write. */
#ifndef KYMO_HOST_DECODE_LEAN_EVENTS_H
#define KYMO_HOST_DECODE_LEAN_EVENTS_H

#include "host/decode/recording.h"

#define LEAN_LEVELS 16u

/* So many events may come of each, and besides them one for each level. */
#define LEAN_GROWTH 5u

/* What is in progress on a core. It starts as zeros, and mirrors the nesting in core/lean.c. */
struct lean_core {
    struct lean_level {
        bool is_run;
        bool saw_begin;
        /* A kymo_run_key, or the vector. */
        uint64_t data;
        /* When it began, plus what has preempted it since. */
        uint64_t start_ns;
    } levels[LEAN_LEVELS];
    uint32_t depth;
};

/* Returns the end of what it wrote to `out`. */
struct event *expand_lean_events(struct lean_core *core, const struct recording *recording,
                                 const struct event *events, size_t count, struct event *out);

/* Works out, from the tables of tasks, the figures that the full hooks would have noted. */
void settle_lean_figures(struct recording *recording);

#endif
