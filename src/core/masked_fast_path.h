/* The steps that firmware's fast paths share. Call the inline ones with interrupts masked. */
#ifndef KYMO_CORE_MASKED_FAST_PATH_H
#define KYMO_CORE_MASKED_FAST_PATH_H

#include "core/catalog.h"
#include "core/nesting.h"
#include "core/ring.h"
#include "core/slow_path.h"

/*
 * A compiler barrier. gcc would otherwise load the next step's values early, and run out of
 * registers.
 */
#define next_step() __asm__ volatile("" : : : "memory")

/* The value of a context's `stack` when it holds only this executor, outside a run. */
KYMO_HOT uint32_t base_of(const kymo_executor *handle)
{
    return (uint32_t)(uintptr_t)handle << 16;
}

KYMO_HOT uint32_t key_of(uint32_t base, uint32_t node)
{
    return base + node - kymo_run_key(1, 0);
}

KYMO_HOT struct kymo_executor_entry *entry_of(uint32_t base)
{
    const uintptr_t size = sizeof(struct kymo_executor_entry);

    return kymo_as_base(
        (void *)((uintptr_t)kymo_view(NULL)->executors - size + base / (0x10000 / size)));
}

/* For an executor on this core's stack: false if another core has taken it over. */
KYMO_HOT bool is_still_here(const struct kymo_executor_entry *entry)
{
    return KYMO_ONE_CORE || kymo_load(&entry->owner) == kymo_port_context()->thread + 1;
}

/* Partner: kymo_read_committed. The second fence keeps stores to the retired copy behind it. */
KYMO_HOT void flip(uint32_t *version)
{
    kymo_store_release(version, *version + 1);
    kymo_fence_release();
}

/* Sets the start of a phase, in the copy that is not current. */
KYMO_HOT void set_phase_start(struct kymo_executor_entry *entry, uint32_t copy, uint64_t now)
{
    /* The fence of kymo_next_version, since the slow path ends without one. */
    if (!KYMO_ONE_CORE)
        kymo_fence_release();
    entry->copies[copy].taken = entry->taken;
    entry->copies[copy].since = now - entry->taken;
}

/* Records a run's begin and commits it. The running copy already has its start and the totals. */
KYMO_HOT void begin_run(struct kymo_executor_entry *entry, const struct kymo_claim *claim,
                        uint32_t base, uintptr_t task, uint32_t node)
{
    struct kymo_executor_state *next = &entry->copies[KYMO_RUNNING_COPY];

    /* The upper half of a 32-bit target's task is always zero. */
    if (sizeof task == 4)
        *kymo_low_half(&next->task) = (uint32_t)task;
    else
        next->task = task;
    next->phase = KYMO_PHASE_RUNNING;
    next->node = node;
    kymo_put_pair(claim, KYMO_OWN_RUN_TASK, task, KYMO_OWN_RUN_BEGIN, key_of(base, node));
    flip(&entry->version);
}

/* kymo_on_run_begin where the run may end idle time, begin a pass, follow a wake-up or nest. */
void kymo_begin_from_idle(kymo_executor *handle, uintptr_t task);

#endif
