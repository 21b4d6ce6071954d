/* The tables of the longest runs, passes and wake delays, which outlast the rings. */
#ifndef KYMO_CORE_HOLDUPS_H
#define KYMO_CORE_HOLDUPS_H

#include "core/recorder.h"

/* The counter drifts over days, so a moment that is to be remembered is dated by the clock. */
uint64_t kymo_uptime_at(const struct kymo_recorder *recorder, uint64_t counter);

/* Counts one of this length, and says whether its table may want it. */
bool kymo_count_holdup(const struct kymo_recorder *recorder, enum kymo_holdup_kind kind,
                       uint64_t ticks);

/* Keeps it in place of the least, if it is longer. For a pass, it is a struct kymo_long_pass. */
void kymo_keep_holdup(const struct kymo_recorder *recorder, enum kymo_holdup_kind kind,
                      struct kymo_holdup *holdup);

/* Keeps it in place of the oldest. */
void kymo_keep_recent_stall(const struct kymo_recorder *recorder, struct kymo_holdup *run);

#endif
