/*
 * Finds the loops and the long runs of a process from outside, and writes them to its mirror.
 *
 * It looks at each loop's thread in /proc every few milliseconds. A thread that is not in its wait
 * then gets a breakpoint there, for one hit. A busy loop hits it at once, and a stalled one when
 * its run ends.
 */
#ifndef KYMO_HOST_SAMPLER_OUTSIDE_OBSERVER_H
#define KYMO_HOST_SAMPLER_OUTSIDE_OBSERVER_H

#include "host/sampler/stall_sampler.h"

/*
 * The process's watch must be a mirror, and both must outlast the observer. A process that
 * `is_older` than kymo may have hung before it is ever seen to wait.
 */
struct observer *observer_open(struct sampled_process *process, bool is_older);
void observer_close(struct observer *observer);

/* Returns the nanoseconds until the next look is due. */
uint64_t observer_look(struct observer *observer);

/* Settles the runs that are open, if the process has ended. */
void observer_stop(struct observer *observer);

/* Adds the notes that say how the process was watched. */
void observer_note(const struct observer *observer, struct note_list *notes);

#endif
