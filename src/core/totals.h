/* What outlasts the rings: each node's totals, and the longest runs. */
#ifndef KYMO_CORE_TOTALS_H
#define KYMO_CORE_TOTALS_H

#include "core/recorder.h"

/* For the executor's own hooks, which are its only writer. */
static inline const struct kymo_executor_state *
kymo_executor_state(const struct kymo_executor_entry *entry)
{
    return &entry->copies[kymo_load(&entry->version) & 1];
}

/* Zero if `later` is not, as when two processors' counters differ a little. */
static inline uint64_t kymo_ticks_between(uint64_t earlier, uint64_t later)
{
    return later > earlier ? later - earlier : 0;
}

/* The length of the executor's open run, without what preempted it. */
static inline uint64_t kymo_open_run_ticks(const struct kymo_executor_entry *entry, uint64_t now)
{
    uint64_t since = kymo_load_64(&kymo_executor_state(entry)->since);

    return kymo_ticks_between(since + kymo_load_64(&entry->preempted_ticks), now);
}

/* Bills a run that ended at `now`. Its `end_uptime` is filled in only if it is needed. */
void kymo_bill_run(struct kymo_recorder *recorder, struct kymo_long_run *run, uint64_t now);

void kymo_totals_reset(struct kymo_recorder *recorder);

#endif
