/* The totals that a saved recording carries, which cover more than the events that are left. */
#ifndef KYMO_HOST_PROFILE_TOTALS_H
#define KYMO_HOST_PROFILE_TOTALS_H

#include "host/profile/longest_runs.h"

/* These two add the row, and any before it, if need be. */
struct task *node_row(struct profile *profile, const struct metadata *metadata, uint32_t node);
struct executor *executor_row(struct profile *profile, const struct metadata *metadata,
                              uint32_t index);

/* For a live stream, where a name may come after its row was made. */
void refresh_names(struct profile *profile, const struct metadata *metadata);

/*
 * Replaces the figures from events with the totals, and adds the stalls that the events lack.
 * `last_end_ns` gives, for each row of executors, the time of its latest RUN_END event.
 */
void apply_totals(struct profile *profile, const struct recording *recording,
                  const struct longest_runs *runs, const uint64_t *last_end_ns,
                  struct diagnostics *diagnostics);

/* For a cut, which takes only those stalls, and the time of kymo's own thread. */
void apply_totals_to_cut(struct profile *profile, const struct recording *recording,
                         const struct longest_runs *runs, struct diagnostics *diagnostics);

void warn_of_shortfalls(const struct recording *recording, struct diagnostics *diagnostics);

#endif
