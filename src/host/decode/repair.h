/* Mends a stretch whose counter disagrees with the uptime anchors at its ends. */
#ifndef KYMO_HOST_REPAIR_H
#define KYMO_HOST_REPAIR_H

#include "host/decode/recording.h"

/* Whether a gap between two events was spent in the idle thread. */
struct idle_watch {
    bool in_idle_thread;
    uint32_t interrupts;
};

struct repair {
    /* The counter stepped back in this many gaps: those over `step_back_gap`, and some equal. */
    uint32_t step_back_gap;
    uint64_t equal_steps_back;
    /* Ticks to add to the first gap of the length `longest_gap`. */
    uint32_t longest_gap;
    uint64_t longest_extra;
    /* Ticks for the idle gaps to share, by their length. */
    uint64_t idle_extra;
    uint64_t idle_ticks;
    uint64_t idle_ticks_seen;
    struct idle_watch watch;
    /* All those ticks, if the stretch does not show what the processor was in meanwhile. */
    uint64_t missed_in_place;
};

struct stretch_facts {
    uint32_t processor;
    /* The items, and the counter's sum up to the closing anchor. */
    uint64_t items;
    uint64_t ticks;
    uint64_t start_ns;
    uint64_t end_ns;
    /* The counter at `start_ns`. */
    uint32_t start_time;
};

/*
 * Plans the repair of the stretch at `start`, and announces it. Returns the ticks that the stretch
 * must be scaled from to fit its anchors, or 0 if it needs no scaling.
 */
uint64_t plan_repair(struct repair *repair, const struct recording *recording,
                     const struct item_cursor *start, const struct stretch_facts *facts,
                     struct diagnostics *diagnostics);

/* The true length of the gap before an event. Call it for each event that has a time, in order. */
int64_t repaired_gap(struct repair *repair, uint32_t gap, enum role role, uint64_t data);

#endif
