/* From --since and --until to a range of uptime. */
#ifndef KYMO_HOST_PROFILE_TIME_BOUNDS_H
#define KYMO_HOST_PROFILE_TIME_BOUNDS_H

#include "host/profile/session.h"

struct time_bound {
    enum {
        BOUND_NONE,
        BOUND_UPTIME,
        BOUND_AFTER_FIRST,
        BOUND_BEFORE_LAST
    } kind;
    uint64_t ns;
};

/* Cuts the whole chain, and warns if that leaves no event. False, with an error, if `since` is
 * later. */
bool cut_to_bounds(struct session *first, struct time_bound since, struct time_bound until);

#endif
