/*
 * Where each task that is woken will run. A wake-up does not say, and CTF's sched_waking must, so a
 * walk goes ahead. What it finds spills to a file.
 */
#ifndef KYMO_HOST_WAKE_TARGETS_H
#define KYMO_HOST_WAKE_TARGETS_H

#include "host/profile/session.h"

/* NULL if the process has no wake-ups, or on an error. The other calls accept that. */
struct wake_targets *find_wake_targets(const struct session *process);
void wake_targets_free(struct wake_targets *targets);

/* Whether any wake-up is of that node. Only then is it known to be waiting between its runs. */
bool is_ever_woken(const struct wake_targets *targets, uint32_t node);

/* The executor for the next wake-up in range. If no run followed, its node's latest, or NO_INDEX.
 */
uint32_t next_wake_target(struct wake_targets *targets, uint32_t node);

#endif
