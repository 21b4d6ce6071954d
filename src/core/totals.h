/* Each node's totals on each executor. Only that executor's hooks write them. */
#ifndef KYMO_CORE_TOTALS_H
#define KYMO_CORE_TOTALS_H

#include "core/recorder.h"
#include "format/histogram.h"

/* These two are for the executor's own hooks, which are the only writer. */
static inline const struct kymo_executor_state *
kymo_executor_state(const struct kymo_executor_entry *entry)
{
    return &entry->copies[kymo_load(&entry->version) & 1];
}

static inline const struct kymo_pass *kymo_executor_pass(const struct kymo_executor_entry *entry)
{
    return &entry->pass_copies[kymo_load(&entry->pass_version) & 1];
}

/* The counter, and what had been taken from an executor's time by then. */
struct kymo_moment {
    uint64_t now;
    uint64_t taken;
};

/* The number of a cell, whose tag says if it is this node's. */
static inline uint32_t kymo_linked_cell(const struct kymo_recorder *recorder, uint32_t executor,
                                        uint32_t node)
{
    return kymo_load(&recorder->cell_index[(size_t)executor * recorder->node_room + node]);
}

/* The node's cell, or NULL if it has none on this executor. Safe for any reader. */
const struct kymo_cell *kymo_cell_if_any(const struct kymo_recorder *recorder, uint32_t executor,
                                         uint32_t node);

/* The number of the node's new cell, or that of "(other)" if none is left. */
uint32_t kymo_claim_cell(struct kymo_recorder *recorder, uint32_t executor, uint32_t node);

KYMO_HOT uint32_t kymo_cell_for(struct kymo_recorder *recorder, uint32_t executor, uint32_t node)
{
    uint32_t cell = kymo_linked_cell(recorder, executor, node);

    if (kymo_likely(recorder->view.cells[cell].tag == kymo_run_key(executor, node) + 1))
        return cell;
    return kymo_claim_cell(recorder, executor, node);
}

uint32_t kymo_bucket_of_long(const struct kymo_recorder *recorder, uint64_t ticks);

KYMO_HOT void kymo_count_length(const struct kymo_recorder *recorder, uint64_t *histogram,
                                uint64_t ticks)
{
    uint32_t bucket =
        kymo_likely(ticks < recorder->long_ticks)
            ? kymo_bucket_of_units((uint32_t)(ticks * recorder->tick_units >> KYMO_TICK_SCALE_BITS))
            : kymo_bucket_of_long(recorder, ticks);

    kymo_store_64(&histogram[bucket], histogram[bucket] + 1);
}

/* For a run that is long, or its node's longest. `totals` is the copy that is being filled. */
void kymo_remember_run(const struct kymo_recorder *recorder, uint32_t executor,
                       const struct kymo_executor_state *run, uint64_t ticks,
                       struct kymo_moment end, struct kymo_run_totals *totals);

/* Bills the run that began with the state `run`. */
KYMO_HOT void kymo_bill_run(struct kymo_recorder *recorder, uint32_t executor,
                            const struct kymo_executor_state *run, uint64_t ticks,
                            struct kymo_moment end)
{
    uint32_t number = kymo_cell_for(recorder, executor, run->node);
    struct kymo_cell *cell = &recorder->view.cells[number];
    uint32_t version = kymo_next_version(&cell->version);
    const struct kymo_run_totals *old = &cell->copies[~version & 1];
    struct kymo_run_totals *next = &cell->copies[version & 1];
    const struct kymo_pass *pass = kymo_executor_pass(&recorder->view.executors[executor]);
    /* Without a branch, which would often be guessed wrong. */
    uint64_t in_same_pass = -(uint64_t)(old->last_run > pass->runs_before);

    kymo_store_64(&next->runs, old->runs + 1);
    kymo_store_64(&next->run_ticks, old->run_ticks + ticks);
    kymo_store_64(&next->max_run_ticks, old->max_run_ticks);
    kymo_store_64(&next->max_run_end_uptime, old->max_run_end_uptime);
    kymo_store_64(&next->last_run, run->runs + 1);
    kymo_store_64(&next->pass_runs, (old->pass_runs & in_same_pass) + 1);
    kymo_store_64(&next->pass_ticks, (old->pass_ticks & in_same_pass) + ticks);
    if (kymo_unlikely(ticks > old->max_run_ticks || ticks >= recorder->long_ticks))
        kymo_remember_run(recorder, executor, run, ticks, end, next);
    /* Partner: kymo_read_committed. */
    kymo_store_release(&cell->version, version);
    if (recorder->view.histograms != NULL)
        kymo_count_length(recorder, recorder->view.histograms[number].run_lengths, ticks);
}

#endif
