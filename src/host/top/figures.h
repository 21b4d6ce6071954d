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
    /* The source has ended, so the figures will not change again. */
    bool is_final;
    /* The figures cover a recent window, and not the whole recording. */
    bool is_recent;
    /* The target's uptime. */
    uint64_t now_ns;
    uint64_t lost_events;
    struct profile profile;
    /* The warnings that are recomputed at each refresh. */
    struct diagnostics diagnostics;
};

/*
 * Sets the title and the count of lost events from the profile. `source` is the name that the user
 * gave.
 */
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
    /* Until the window is full, it reaches back to the target's start and not to the first mark. */
    bool includes_start;
    /* Oldest first. */
    LIST(struct window_mark) marks;
};

/*
 * Reduces the times, counts and histograms of a profile taken at `ns` to the window. Maxima and
 * stalls stay. Returns false if the profile is left as it was.
 */
bool window_apply(struct window *window, struct profile *profile, uint64_t ns);

void window_free(struct window *window);

#endif
