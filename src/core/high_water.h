/* The tables of the longest runs, passes and wake delays, which outlast the rings. */
#ifndef KYMO_CORE_HIGH_WATER_H
#define KYMO_CORE_HIGH_WATER_H

#include "core/recorder.h"

/* Converts a recent counter value to uptime by the clock, since the counter drifts over days. */
uint64_t kymo_uptime_at(const struct kymo_recorder *recorder, uint64_t counter);

/*
 * Counts a run, pass or wake delay if it is over the stall threshold. Returns whether it may be
 * long enough for its table.
 */
bool kymo_count_long(const struct kymo_recorder *recorder, enum kymo_holdup_kind kind,
                     uint64_t ticks);

/*
 * Replaces the table's shortest entry, if this is longer. For a pass, `holdup` is the start of a
 * struct kymo_long_pass.
 */
void kymo_keep_longest(const struct kymo_recorder *recorder, enum kymo_holdup_kind kind,
                       struct kymo_holdup *holdup);

/* Replaces the oldest of the recent stalls. */
void kymo_keep_recent_stall(const struct kymo_recorder *recorder, struct kymo_holdup *run);

#endif
