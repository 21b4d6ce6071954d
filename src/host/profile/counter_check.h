/* Finds times in a firmware recording that no sound counter gives. */
#ifndef KYMO_HOST_PROFILE_COUNTER_CHECK_H
#define KYMO_HOST_PROFILE_COUNTER_CHECK_H

#include "host/decode/recording.h"

/* It starts as zeros. A lap is 2^24 ticks, and a moment's depth is the ticks until its lap ends. */
struct counter_check {
    /* The latest event's time, and how many events have it. */
    uint64_t last_ns;
    uint64_t events_at_last;
    /* The number of laps with events, the first and the latest, and the greatest depth in any. */
    uint64_t laps;
    uint64_t first_lap;
    uint64_t lap;
    uint32_t depth;
    /* The latest laps in a row whose events all came near their end. */
    struct lap_streak {
        uint64_t laps;
        uint32_t depth;
        uint32_t last_depth;
        /* How many laps began no later, and no earlier, than the one before. */
        uint64_t no_later;
        uint64_t no_earlier;
    } streak;
};

void counter_check_feed(struct counter_check *check, const struct recording *recording,
                        const struct event *events, size_t count);

/* Warns of damage, with the likely cause and its fix, if the times so far cannot be true. */
void counter_check_warn(const struct counter_check *check, const struct recording *recording,
                        struct diagnostics *diagnostics);

#endif
