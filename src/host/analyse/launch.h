/* What changes in the findings of a process that the command launched. */
#ifndef KYMO_HOST_LAUNCH_H
#define KYMO_HOST_LAUNCH_H

#include "host/analyse/findings.h"
#include "host/decode/notes.h"

/* The agent made it for a thread that polled, and the totals show that it never had a run. */
bool is_false_executor(const struct notes *notes, uint32_t executor);

/* Of those: the main thread waited there once, and may have hung in its first turn. */
bool is_possible_loop(const struct notes *notes, uint32_t executor);

/* Hides what the agent took for a loop in vain, and counts the stalls that were left out. */
void apply_launch(struct findings *findings, const struct notes *notes);

#endif
