/* Figures for the last few seconds, as the difference between profile that only grow. */
#ifndef KYMO_HOST_TOP_WINDOW_H
#define KYMO_HOST_TOP_WINDOW_H

#include "host/model/profile.h"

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
