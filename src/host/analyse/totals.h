/* The totals that a saved recording carries, which cover more than the events that are left. */
#ifndef KYMO_HOST_TOTALS_H
#define KYMO_HOST_TOTALS_H

#include "host/analyse/findings.h"
#include "host/decode/recording.h"

/* An event and a note date one moment by different readings of the clock. */
#define SAME_MOMENT_NS 100000u

static inline uint64_t earlier_by(uint64_t ns, uint64_t amount)
{
    return ns > amount ? ns - amount : 0;
}

struct remembered_run {
    /* First, so that by_length_and_end orders these too. */
    struct holdup run;
    bool is_in_events;
};

/* The runs that the recorder kept outside the rings, by length, and within it by end. */
struct remembered_runs {
    LIST(struct remembered_run) list;
};

void remembered_runs_init(struct remembered_runs *runs, const struct notes *notes);

/* Marks the run that a RUN_END event tells of, if it is one of them. */
void match_remembered_run(struct remembered_runs *runs, uint32_t executor, uint64_t run_ticks,
                          uint64_t end_ns);

/* The ticks of the run that ended then and had too many for 32 bits, or 0 if none is remembered. */
uint64_t remembered_long_run(const struct remembered_runs *runs, uint32_t executor,
                             uint64_t end_ns);

/* These two add the row, and any before it, if need be. */
struct task *node_row(struct findings *findings, const struct notes *notes, uint32_t node);
struct executor *executor_row(struct findings *findings, const struct notes *notes, uint32_t index);

/* For a live stream, where a name may come after its row was made. */
void refresh_names(struct findings *findings, const struct notes *notes);

/*
 * Replaces the figures from events with the totals, and adds the stalls that the events lack.
 * `last_end_ns` gives, for each row of executors, the time of its latest RUN_END event.
 */
void apply_totals(struct findings *findings, const struct recording *recording,
                  const struct remembered_runs *runs, const uint64_t *last_end_ns,
                  struct diagnostics *diagnostics);

#endif
