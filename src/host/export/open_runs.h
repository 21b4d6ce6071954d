/* Runs that were open when a program was killed or reset, at a time that nothing tells. */
#ifndef KYMO_HOST_OPEN_RUNS_H
#define KYMO_HOST_OPEN_RUNS_H

#include "host/profile/session.h"

/* The figures end at the last sign of life, so the length of an open run is only a lower bound. */
bool is_end_undated(const struct recording *recording, const struct profile *profile);

static inline bool is_death_undated(const struct session *session)
{
    return is_end_undated(session->recording, analysis_profile(session->analysis));
}

/* Whether the executor ends in a run that is not listed as a stall. After such an end it may be
 * one. */
bool ends_in_uncounted_run(const struct profile *profile, size_t executor);

#endif
