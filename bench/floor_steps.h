/*
 * What the floors are made of: the least that kymo's hooks could take while they keep what they
 * keep. These read the counter, and write the items and totals, as the real ones do. But they know
 * their ring and executor without looking, and check nothing, so they are right only for one thread
 * and a few milliseconds.
 */
#ifndef KYMO_BENCH_FLOOR_STEPS_H
#define KYMO_BENCH_FLOOR_STEPS_H

#include "core/steps.h"
#include "format/monotonic.h"

#define RING_ITEMS 65536u
#define CELLS 16u
#define COUNTER_SHIFT 3u

static struct {
    struct kymo_executor_entry entry;
    struct kymo_cell cells[CELLS];
    struct kymo_node_histograms histograms;
    uint64_t head;
    uint32_t items[3 * (RING_ITEMS + 4)];
} region __attribute__((aligned(128)));

/* Stands for the word that tells the kernel of a restartable sequence. */
static KYMO_THREAD_LOCAL uintptr_t sequence;

KYMO_HOT uint64_t counter(void)
{
    return KYMO_HAS_RSEQ_COMMIT ? kymo_cycles() >> COUNTER_SHIFT : monotonic_ns();
}

KYMO_HOT void append(const struct kymo_item *items, size_t count, uint64_t now)
{
    uint64_t head = region.head;
    uint32_t *slot = region.items + head % RING_ITEMS * 3;

    kymo_store(&sequence, (uintptr_t)&region);
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        slot[3 * i] = kymo_item_word(items[i].event, now);
        __builtin_memcpy(slot + 3 * i + 1, &items[i].data, sizeof items[i].data);
    }
    kymo_store_release(&region.head, head + count);
    kymo_store(&sequence, 0);
}

KYMO_HOT uint64_t ticks_in(uint32_t copy, uint64_t now)
{
    return now - region.entry.copies[copy].since;
}

KYMO_HOT void end_run(uint64_t ticks)
{
    const struct kymo_executor_state *run = &region.entry.copies[KYMO_RUNNING_COPY];
    struct kymo_cell *cell = &region.cells[run->node];
    uint32_t version = kymo_next_version(&cell->version);

    kymo_add_run(cell, version, &region.entry, run->runs, ticks);
    kymo_store_release(&cell->version, version);
    kymo_count_in(&region.histograms.run_lengths[ticks % 8]);
    move_on(&region.entry, KYMO_RESTING_COPY, ticks, 0, KYMO_PHASE_BETWEEN_RUNS, 0);
}

#endif
