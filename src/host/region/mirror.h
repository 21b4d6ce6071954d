/*
 * A mirror is a region that kymo writes itself, for a process that it sees only from outside. So
 * every reader of regions works on such a process too. It has totals and long runs, and no events.
 */
#ifndef KYMO_HOST_REGION_MIRROR_H
#define KYMO_HOST_REGION_MIRROR_H

#include "host/region/watch.h"

#define MIRROR_LOOPS 256u

/* Fails, with the reason, if the process cannot be seen. Close the watch either way. */
bool watch_from_outside(struct watch *watch, pid_t pid, struct diagnostics *diagnostics);

/* One thread may call the rest, for a watch that has `is_mirror`. Times are of monotonic_ns. */

/* Every run of this length is billed as a long one. */
void mirror_set_floor(const struct watch *watch, uint64_t ns);

/* Returns an idle executor for the thread, or NO_INDEX if there is no room. */
uint32_t mirror_open_loop(const struct watch *watch, const char *name, bool is_main,
                          uint32_t own_id, uint64_t since_ns);
void mirror_close_loop(const struct watch *watch, uint32_t executor);

/* What an executor did in the phase that ends. The rest of that time was idle. */
struct mirror_bill {
    uint64_t run_ns;
    uint64_t runs;
    /* The whole phase was one run. */
    bool is_long_run;
};

struct kymo_executor_state mirror_state(const struct watch *watch, uint32_t executor);

/* Ends the executor's phase at `since_ns`, and begins the next. Returns the run time billed. */
uint64_t mirror_next_phase(const struct watch *watch, uint32_t executor, struct mirror_bill bill,
                           enum kymo_phase phase, uint64_t since_ns);

/* Makes the open phase another from its start. handover.h has the marks. */
void mirror_change_phase(const struct watch *watch, uint32_t executor, enum kymo_phase phase,
                         uint64_t mark);

#endif
