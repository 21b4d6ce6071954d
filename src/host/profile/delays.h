/* Long passes and wake delays, and the nodes that filled them. */
#ifndef KYMO_HOST_PROFILE_DELAYS_H
#define KYMO_HOST_PROFILE_DELAYS_H

#include "host/profile/wait_attribution.h"

struct delay_tracker {
    /* By rising start. Those from `begun` on have not begun, and those before `ended` are over. */
    LIST(struct open_delay) waits;
    size_t begun;
    size_t ended;
};

/* Puts the noted passes and wake delays that are over the threshold into the profile. */
void delays_init(struct delay_tracker *tracker, struct profile *profile,
                 const struct recording *recording);

/* A run has ended. `run` gives its own length, which may be less than the time since its start. */
void delays_take_run(struct delay_tracker *tracker, const struct run *run, uint64_t end_ns);

/* A run begins, on an executor whose every hook has been seen since `known_since_ns`. */
void delays_take_begin(struct delay_tracker *tracker, uint32_t executor, uint32_t node, uint64_t ns,
                       uint64_t known_since_ns);

/* Estimates the fillers that the events did not give. */
void delays_finish(struct profile *profile, const struct recording *recording,
                   struct diagnostics *diagnostics);

void delays_free(struct delay_tracker *tracker);

#endif
