/* What kymo top shows of one moment, and of the last few seconds. */
#ifndef KYMO_HOST_TOP_FIGURES_H
#define KYMO_HOST_TOP_FIGURES_H

#include "host/model/profile.h"
#include "host/util/diagnostics.h"

/* Starts as zeros. */
struct top_figures {
    char *title;
    /* Such as "running". */
    char *state;
    /* These are the last figures that there will be. */
    bool is_final;
    /* They are of a recent window, and not of all that is known. */
    bool is_recent;
    /* The target's uptime. */
    uint64_t now_ns;
    uint64_t lost_events;
    struct profile profile;
    /* Those that are worked out anew for each moment. */
    struct diagnostics diagnostics;
};

/* Sets the title and the count of lost events from the profile. `source` is the name that the user
 * gave. */
void describe_figures(struct top_figures *figures, const char *source, uint64_t lost_events);

/* Replaces what `copy` had. */
void top_figures_copy(struct top_figures *copy, const struct top_figures *figures);

/* A fatal error in the profile outranks `state`. */
void set_top_state(struct top_figures *figures, const char *state);

void top_figures_free(struct top_figures *figures);

#define WINDOW_NS UINT64_C(5000000000)

struct window_mark {
    uint64_t ns;
    struct profile profile;
};

/* Starts as zeros. */
struct window {
    /* Until it is full it reaches back to the very start, and not only to the first profile. */
    bool includes_start;
    /* Oldest first. */
    LIST(struct window_mark) marks;
};

/*
 * Takes profile as of `ns`, and leaves in their times, counts and histograms only what the window
 * has; the longest run and the stalls stay. Returns false if that is everything since the start.
 */
bool window_apply(struct window *window, struct profile *profile, uint64_t ns);

void window_free(struct window *window);

#endif
