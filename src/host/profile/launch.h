/* What changes in the profile of a process that the command launched. */
#ifndef KYMO_HOST_PROFILE_LAUNCH_H
#define KYMO_HOST_PROFILE_LAUNCH_H

#include "host/decode/metadata.h"
#include "host/model/profile.h"

/* The agent made it for a thread that polled, and the totals show that it never had a run. */
bool is_false_executor(const struct metadata *metadata, uint32_t executor);

/* Of those: the main thread waited there once, and may have hung in its first turn. */
bool is_possible_loop(const struct metadata *metadata, uint32_t executor);

/* Hides what the agent took for a loop in vain, and counts the stalls that were left out. */
void apply_launch(struct profile *profile, const struct metadata *metadata);

#endif
