/*
 * Timing passes. kymo_on_pass only counts, so a pass begins with its first run and ends with its
 * last, and is found to be over when another begins or the executor goes idle.
 */
#ifndef KYMO_CORE_PASSES_H
#define KYMO_CORE_PASSES_H

#include "core/totals.h"

void kymo_keep_long_pass(const struct kymo_recorder *recorder, uint32_t executor, uint64_t since,
                         uint64_t taken, uint64_t runs);

KYMO_HOT bool kymo_is_long_pass(const struct kymo_recorder *recorder, const struct kymo_pass *pass,
                                uint64_t since)
{
    return kymo_unlikely(since - pass->since >= kymo_fixed(recorder)->long_ticks);
}

/*
 * Ends a pass. Its last run ended at `since` of the executor's own time, and was run number `runs`.
 */
KYMO_HOT void kymo_end_pass(const struct kymo_recorder *recorder, uint32_t executor,
                            const struct kymo_pass *pass, uint64_t since, uint64_t taken,
                            uint64_t runs)
{
    if (kymo_is_long_pass(recorder, pass, since) && pass->number != 0)
        kymo_keep_long_pass(recorder, executor, since, taken, runs);
}

KYMO_HOT void kymo_begin_pass(struct kymo_executor_entry *entry, uint64_t since, uint64_t taken,
                              uint64_t runs)
{
    uint32_t version = kymo_next_version(&entry->pass_version);
    struct kymo_pass *next = &entry->pass_copies[version & 1];

    kymo_store_64(&next->number, entry->passes);
    kymo_store_64(&next->since, since);
    kymo_store_64(&next->taken, taken);
    kymo_store_64(&next->runs_before, runs);
    /* Partner: kymo_read_committed. */
    kymo_store_release(&entry->pass_version, version);
    entry->pass_number = entry->passes;
    entry->runs_before_pass = runs;
}

#endif
