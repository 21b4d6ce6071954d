/*
 * A kymo recording's runs one by one, for a timeline or a cut. The long runs whose events are gone
 * take their places among the rest.
 */
#ifndef KYMO_HOST_PROFILE_SEEN_RUNS_H
#define KYMO_HOST_PROFILE_SEEN_RUNS_H

#include "host/profile/phases.h"

/* `run` needs no time of its own: that follows from what `preempted` it. */
void hand_on_run(struct phases *phases, struct seen_run run, struct cut_time preempted);

/* Hands on the executor's remembered runs that ended by then, and that no event has told of. */
void recall_runs(struct phases *phases, uint32_t executor, uint64_t ns);

/* Before an interrupt of the executor is handed on, since no earlier run can come after that. */
void recall_before_interrupt(struct phases *phases, uint32_t executor, uint64_t start_ns);

/* Makes a run that lost its end whole, if it is remembered. */
bool recall_end(struct phases *phases, struct run *run);

#endif
