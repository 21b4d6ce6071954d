/* How a kymo program died, and what it did last. */
#ifndef KYMO_HOST_DEATH_H
#define KYMO_HOST_DEATH_H

#include "host/analyse/tracker.h"

struct death {
    /* The latest LAST_EVENTS_KEPT of `count`. */
    struct last_event latest[LAST_EVENTS_KEPT];
    uint64_t count;
    /* The thread that crashed went on afterwards, so a handler of the program's mended it. */
    bool went_on;
};

/* Whether the recording may end in a death, so that death_take is worth calling. */
bool may_have_died(const struct recording *recording);

void death_take(struct death *death, const struct analysis *analysis, const struct event *event,
                struct attribution attribution);

/* Completes the findings' fatal error and last events. */
void death_finish(const struct death *death, struct analysis *analysis);

/* The signal that ended the process, or 0. */
uint32_t ending_signal(const struct notes *notes, const struct findings *findings);

/* As against being killed, or not dying at all. */
bool is_crash(const struct fatal *fatal);

/* One of the states that docs/commands.md lists. */
const char *process_state(const struct notes *notes, const struct findings *findings);

#endif
