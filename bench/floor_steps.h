/*
 * What the floors are made of: the least that kymo's hooks could take while they keep what they
 * keep. These read the counter, and write the items and totals, as the real ones do. They know
 * their ring, executor and cell without looking, and have no slow way. Of the real ones' checks
 * they have only those that no writer of this format can do without, each as one comparison.
 */
#ifndef KYMO_BENCH_FLOOR_STEPS_H
#define KYMO_BENCH_FLOOR_STEPS_H

#include "core/steps.h"
#include "format/monotonic.h"

#include <sys/rseq.h>

#define RING_ITEMS 65536u
#define CELLS 16u
#define COUNTER_SHIFT 3u

static struct {
    struct kymo_executor_entry entry;
    struct kymo_cell cells[CELLS];
    struct kymo_node_histograms histograms;
    struct kymo_ring ring;
    uint32_t items[3 * (RING_ITEMS + 4)];
    struct kymo_port_state port;
    uint64_t next_anchor;
    const void *writer;
    uint64_t longest;
} region __attribute__((aligned(128)));

KYMO_HOT uint64_t counter(void)
{
    return KYMO_HAS_RSEQ_COMMIT ? kymo_cycles() >> COUNTER_SHIFT : monotonic_ns();
}

/* Stands for the slow way, which chooses a ring and writes a mark. */
__attribute__((noinline, cold)) static void renew(uint64_t now)
{
#if KYMO_HAS_RSEQ_COMMIT
    region.port.rseq_offset = __rseq_offset;
    region.port.id_offset = __rseq_offset + (ptrdiff_t)offsetof(struct rseq, cpu_id);
    region.port.by_id[0].id = kymo_rseq_id(&region.port);
#endif
    region.next_anchor = now + (1u << 21);
    region.writer = __builtin_thread_pointer();
}

/* False if the thread was interrupted, or moved to another ring. */
KYMO_HOT bool commit(const struct kymo_item items[4], uint32_t count, uint64_t now)
{
    const struct kymo_claim claim = {.ring = &region.ring,
                                     .head = kymo_load(&region.ring.head),
                                     .now = now,
                                     .hold.choice = region.port.by_id};
    uint32_t *slot = region.items + claim.head / 2 % RING_ITEMS * 3;

#if KYMO_HAS_RSEQ_COMMIT
    return count == 1 ? kymo_rseq_commit_one(&region.port, &claim, slot,
                                             kymo_item_word(items->event, now), items->data)
                      : kymo_rseq_commit_few(&region.port, &claim, slot, items, count);
#else
    for (size_t i = 0; i < count; i++) {
        slot[3 * i] = kymo_item_word(items[i].event, now);
        __builtin_memcpy(slot + 3 * i + 1, &items[i].data, sizeof items[i].data);
    }
    kymo_store_release(&region.ring.head, claim.head + 2 * count);
    return true;
#endif
}

/* An item has 22 bits of time and no thread, so it needs a recent mark of this thread's. */
KYMO_HOT void append(const struct kymo_item items[4], uint32_t count, uint64_t now)
{
    if (kymo_unlikely(now >= region.next_anchor) ||
        kymo_unlikely(region.writer != __builtin_thread_pointer()) ||
        kymo_unlikely(!commit(items, count, now)))
        renew(now);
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

    /* A run that may be a stall must be noticed. */
    if (kymo_unlikely(ticks > region.longest))
        region.longest = ticks;
    kymo_add_run(cell, version, &region.entry, run->runs, ticks);
    kymo_store_release(&cell->version, version);
    kymo_count_in(&region.histograms.run_lengths[ticks % 8]);
    move_on(&region.entry, KYMO_RESTING_COPY, ticks, 0, KYMO_PHASE_BETWEEN_RUNS, 0);
}

#endif
