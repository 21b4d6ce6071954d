/* The long runs that the recorder keeps outside the rings, and which of them events have too. */
#ifndef KYMO_HOST_REMEMBERED_H
#define KYMO_HOST_REMEMBERED_H

#include "host/analyse/findings.h"
#include "host/decode/recording.h"

/* An event and a note date one moment by different readings of the clock. */
#define SAME_MOMENT_NS 100000u

struct remembered_run {
    /* First, so that by_length_and_end orders these too. */
    struct holdup run;
    bool is_in_events;
};

struct remembered_runs {
    /* By length, and within it by end. */
    LIST(struct remembered_run) list;
    /* Only after remembered_runs_line_up: by executor, those that were not recalled yet. */
    LIST(struct recall_queue) queues;
};

void remembered_runs_init(struct remembered_runs *runs, const struct notes *notes);
void remembered_runs_free(struct remembered_runs *runs);

/* Marks the run that a RUN_END event tells of, if it is one of them. */
void match_remembered_run(struct remembered_runs *runs, uint32_t executor, uint64_t run_ticks,
                          uint64_t end_ns);

/* The ticks of the run that ended then and had too many for 32 bits, or 0 if none is remembered. */
uint64_t remembered_long_run(const struct remembered_runs *runs, uint32_t executor,
                             uint64_t end_ns);

struct stall dated_run(const struct recording *recording, const struct holdup *run);

/* Readies them to be taken in time order, among the runs that events have. */
void remembered_runs_line_up(struct remembered_runs *runs);

/* The executor's earliest that no event has told of so far, or NULL. */
const struct holdup *next_to_recall(struct remembered_runs *runs, uint32_t executor);

/* Moves on from that one. */
void drop_recalled(struct remembered_runs *runs, uint32_t executor);

#endif
