/* Where all the time of stalls went, for flame graphs and profiles. */
#ifndef KYMO_HOST_MODEL_STALL_TIME_H
#define KYMO_HOST_MODEL_STALL_TIME_H

#include "host/model/rows.h"

/* A part of the time of stalls. */
struct stall_share {
    const struct profile *profile;
    /* The stall, or for those that a table had no room for, the longest of their group. */
    const struct stall *stall;
    enum cause cause;
    const char *call;
    uint64_t ns;
    /* Outermost first. An interpreter's own native frames are left out. */
    const struct frame *const *frames;
    size_t frame_count;
};

typedef void share_taker(void *context, const struct stall_share *share);

/* Gives the shares of one stall, which add up to its length. */
void split_stall_time(const struct profile *profile, const struct stall *stall, share_taker *take,
                      void *context);

/* Gives the shares of the stalls that only the groups of a process count. */
void split_dropped_time(const struct profile *profile, share_taker *take, void *context);

/* Gives both, for all processes. */
void walk_stall_time(const struct profile *first, share_taker *take, void *context);

#endif
