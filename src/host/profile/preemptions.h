/* What breaks into a thread's runs, for a timeline or a cut: interrupts, and other executors' runs.
 */
#ifndef KYMO_HOST_PROFILE_PREEMPTIONS_H
#define KYMO_HOST_PROFILE_PREEMPTIONS_H

#include "host/profile/phases.h"
#include "host/profile/writers.h"

/* The writer leaves all but `level` of its interrupts. `exit` is NULL if none was seen. */
void end_interrupts(struct phases *phases, struct writer *writer, uint32_t level, uint64_t ns,
                    const struct event *exit);

/* Before the writer ends its run on that executor, if it has one. */
void end_preempting_run(struct phases *phases, const struct writer *writer, uint32_t executor,
                        uint64_t ns);

#endif
