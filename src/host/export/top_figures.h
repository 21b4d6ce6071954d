/* What kymo top shows of one moment. */
#ifndef KYMO_HOST_TOP_FIGURES_H
#define KYMO_HOST_TOP_FIGURES_H

#include "host/analyse/findings.h"
#include "host/decode/recording.h"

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
    struct findings findings;
    /* These are of the present, whatever the window. */
    struct noted_fibers fibers;
    /* Those that are worked out anew for each moment. */
    struct diagnostics diagnostics;
};

/* Sets the title, the count of lost events and the fibers. `name` is the source's. */
void describe_recording(struct top_figures *figures, const struct recording *recording,
                        const char *name);

/* A fatal error in the findings outranks `state`. */
void set_top_state(struct top_figures *figures, const char *state);

void top_figures_free(struct top_figures *figures);

#endif
