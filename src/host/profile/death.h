/* How a kymo program died, and what it did last. */
#ifndef KYMO_HOST_PROFILE_DEATH_H
#define KYMO_HOST_PROFILE_DEATH_H

#include "host/profile/tracker.h"
#include "host/profile/writers.h"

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
