/* What kymo run and its sampler add to the profile of a process. */
#ifndef KYMO_HOST_PROFILE_LAUNCH_H
#define KYMO_HOST_PROFILE_LAUNCH_H

#include "host/decode/metadata.h"
#include "host/model/profile.h"

/* The agent made it for a thread that polled, and the totals show that it never had a run. */
bool is_false_executor(const struct metadata *metadata, uint32_t executor);

/*
 * Gives the stalls their samples and groups them, hides what the agent took for a loop in vain,
 * and counts the stalls of processes that were left out.
 */
void apply_launch(struct profile *profile, const struct metadata *metadata);

#endif
