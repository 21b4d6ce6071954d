/* Joins the stalls that the analysis finds with what the watcher noted of them. */
#ifndef KYMO_HOST_PROFILE_WATCHED_STALLS_H
#define KYMO_HOST_PROFILE_WATCHED_STALLS_H

#include "host/decode/metadata.h"
#include "host/model/profile.h"

/* NULL if the watcher did not see it. */
const struct noted_stall *find_noted_stall(const struct noted_stalls *noted,
                                           const struct stall *stall);

/* A killed program's totals end at its last event, but the watcher saw how long it hung after. */
void add_last_stalls(struct profile *profile, const struct metadata *metadata);

/* The watcher's sums reach beyond the worst stalls, but are of its own threshold and of all time.
 */
bool do_sums_hold(const struct profile *profile, const struct noted_stalls *noted);

/* Raises the count to what the watcher saw. */
void count_watched_stalls(struct profile *profile, const struct noted_stalls *noted);

#endif
