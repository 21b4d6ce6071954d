/* Each node's totals on each executor. Only that executor's hooks write them. */
#ifndef KYMO_CORE_TOTALS_H
#define KYMO_CORE_TOTALS_H

#include "core/histogram.h"
#include "core/recorder.h"

/*
 * These two return the current copies. Only the executor's own hooks, which write them, may call.
 */
static inline const struct kymo_executor_state *
kymo_executor_state(const struct kymo_executor_entry *entry)
{
    return &entry->copies[kymo_load(&entry->version) & 1];
}

static inline const struct kymo_pass *kymo_executor_pass(const struct kymo_executor_entry *entry)
{
    return &entry->pass_copies[kymo_load(&entry->pass_version) & 1];
}

/*
 * A run's state always ends up in the running copy. The resting copy has any other phase: idle, or
 * between runs. The fast paths can therefore use constant addresses.
 */
#define KYMO_RUNNING_COPY 1u
#define KYMO_RESTING_COPY 0u

static inline void kymo_copy_state(struct kymo_executor_state *copy,
                                   const struct kymo_executor_state *state)
{
    /* A plain assignment lets a small processor move several words in one instruction. */
    if (KYMO_ON_FIRMWARE)
        *copy = *state;
    else
        kymo_copy_shared(copy, state, sizeof *state);
}

/* Commits a state. Both copies get every field, so the fast paths store only those that change. */
static inline void kymo_commit_state(struct kymo_executor_entry *entry,
                                     const struct kymo_executor_state *state)
{
    uint32_t next = kymo_next_version(&entry->version);

    kymo_copy_state(&entry->copies[next % 2], state);
    /* Partner: kymo_read_committed. */
    kymo_store_release(&entry->version, next);
    next = kymo_next_version(&entry->version);
    kymo_copy_state(&entry->copies[next % 2], state);
    /* Partner: kymo_read_committed. */
    if ((next % 2 == KYMO_RUNNING_COPY) == (state->phase == KYMO_PHASE_RUNNING))
        kymo_store_release(&entry->version, next);
}

/* A reading of the counter, and the ticks that preemptions had taken from the executor by then. */
struct kymo_moment {
    uint64_t now;
    uint64_t taken;
};

/* A run's node is read back from the region, which another process may have overwritten. */
static inline uint16_t *kymo_cell_link(const struct kymo_recorder *recorder, uint32_t executor,
                                       uint32_t node)
{
    uint32_t room = kymo_fixed(recorder)->node_capacity;

    return &kymo_fixed(recorder)->cell_index[(size_t)executor * room +
                                             (KYMO_ON_FIRMWARE || node < room ? node : 0)];
}

/* Returns the number of a cell. It is this node's only if the cell's tag says so. */
static inline uint32_t kymo_linked_cell(const struct kymo_recorder *recorder, uint32_t executor,
                                        uint32_t node)
{
    return kymo_load_own(kymo_cell_link(recorder, executor, node));
}

/* The node's cell, or NULL if it has none on this executor. Safe for any reader. */
const struct kymo_cell *kymo_cell_if_any(const struct kymo_recorder *recorder, uint32_t executor,
                                         uint32_t node);

/* Returns the number of the node's new cell, or of the cell of "(other)" if none is left. */
uint32_t kymo_claim_cell(struct kymo_recorder *recorder, uint32_t executor, uint32_t node);

KYMO_HOT uint32_t kymo_cell_for(struct kymo_recorder *recorder, uint32_t executor, uint32_t node)
{
    uint32_t cell = kymo_linked_cell(recorder, executor, node);

    if (kymo_likely(kymo_view(recorder)->cells[cell].tag == kymo_run_key(executor, node) + 1))
        return cell;
    return kymo_claim_cell(recorder, executor, node);
}

uint32_t kymo_bucket_of_ticks(const struct kymo_recorder *recorder, uint64_t ticks);

/* The bucket for a length of up to a minute. */
KYMO_HOT uint32_t kymo_bucket_of_short(const struct kymo_recorder *recorder, uint64_t ticks)
{
    return kymo_bucket_of_units(
        (uint32_t)(ticks * kymo_fixed(recorder)->tick_units >> KYMO_TICK_SCALE_BITS));
}

KYMO_HOT uint32_t kymo_bucket_fast(const struct kymo_recorder *recorder, uint64_t ticks)
{
    return kymo_likely(ticks < sizeof recorder->first_buckets)
               ? recorder->first_buckets[ticks]
               : kymo_bucket_of_short(recorder, ticks);
}

KYMO_HOT void kymo_count_in(uint64_t *count)
{
    kymo_port_store_local(count, *count + 1);
}

/* The agent's loops have no passes. */
#ifdef KYMO_IN_AGENT
#define KYMO_KEEPS_PASSES 0
#else
#define KYMO_KEEPS_PASSES KYMO_KEEPS_HOLDUPS
#endif

/*
 * Fills the cell's next copy with one more run, leaving out the longest run, and returns that copy.
 */
KYMO_HOT struct kymo_run_totals *kymo_add_run(struct kymo_cell *cell, uint32_t version,
                                              const struct kymo_executor_entry *entry,
                                              uint64_t runs_before, uint64_t ticks)
{
    /* This avoids branches, which would often be mispredicted, and multiplications. */
    size_t offset = -(size_t)(version & 1) & sizeof cell->copies[0];
    const struct kymo_run_totals *old = (void *)((uint8_t *)&cell->copies[1] - offset);
    struct kymo_run_totals *next = (void *)((uint8_t *)&cell->copies[0] + offset);
    __attribute__((unused)) uint64_t in_same_pass =
        -(uint64_t)(old->last_run > entry->runs_before_pass);

    kymo_store_64(&next->runs, old->runs + 1);
    kymo_store_64(&next->run_ticks, old->run_ticks + ticks);
    kymo_store_64(&next->last_run, runs_before + 1);
    if (!KYMO_KEEPS_PASSES)
        return next;
    kymo_store_64(&next->pass_runs, (old->pass_runs & in_same_pass) + 1);
    kymo_store_64(&next->pass_ticks, (old->pass_ticks & in_same_pass) + ticks);
    return next;
}

/* Bills the run that began with the state `run`. */
void kymo_bill_run(struct kymo_recorder *recorder, uint32_t executor,
                   const struct kymo_executor_state *run, uint64_t ticks, struct kymo_moment end);

#endif
