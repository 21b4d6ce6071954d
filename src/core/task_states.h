/*
 * The region's tables of tasks, which the lean hooks and the full ones both keep. Call everything
 * here under kymo_hold_tables.
 */
#ifndef KYMO_CORE_TASK_STATES_H
#define KYMO_CORE_TASK_STATES_H

#include "core/catalog.h"

/* On one core the lock is only a mask, which is quicker inline. */
KYMO_HOT void kymo_hold_tables(kymo_port_hold *hold)
{
#if KYMO_ONE_CORE
    *hold = kymo_mask_interrupts();
#else
    kymo_port_lock(hold);
#endif
}

KYMO_HOT void kymo_release_tables(const kymo_port_hold *hold)
{
#if KYMO_ONE_CORE
    kymo_restore_interrupts(*hold);
#else
    kymo_port_unlock(hold);
#endif
}

/* Firmware's view and limits are constants, so it needs no recorder. */
#define kymo_tables_recorder() (KYMO_ON_FIRMWARE ? NULL : kymo_registry())

KYMO_HOT const struct kymo_region_view *kymo_tables_view(void)
{
    return kymo_view(kymo_tables_recorder());
}

#define kymo_rows(table) (kymo_tables_view()->shape.rows[KYMO_TABLE_##table])
#define kymo_entries() ((struct kymo_task_entry *)kymo_tables_view()->tables[KYMO_TABLE_TASKS])
#define kymo_has_histories() (kymo_rows(HISTORIES) != 0)

/* The entry's index plus one, or zero for NULL. */
KYMO_HOT uint32_t kymo_number_of(const struct kymo_task_entry *entry)
{
    return entry != NULL ? (uint32_t)(entry - kymo_entries()) + 1 : 0;
}

KYMO_HOT struct kymo_task_history *kymo_history_of(const struct kymo_task_entry *entry)
{
    return (struct kymo_task_history *)kymo_tables_view()->tables[KYMO_TABLE_HISTORIES] +
           (entry - kymo_entries());
}

KYMO_HOT uint32_t kymo_home_of(uint32_t key)
{
    return (key * 0x9e3779b1u >> 16) * kymo_rows(TASKS) >> 16;
}

/* NULL if the task has none. */
struct kymo_task_entry *kymo_search_entries(uint32_t key);

/* Finds or makes the task's entry. NULL, which the report warns of, if there is no room. */
struct kymo_task_entry *kymo_claim_entry(uint32_t key, uint32_t node);
void kymo_free_entry(struct kymo_task_entry *entry);

/* The same for a task that may not have been adopted. */
struct kymo_task_entry *kymo_entry_of(uint32_t key);

/* The interrupt's row, or NULL. */
struct kymo_usage *kymo_interrupt_usage(uintptr_t vector);

/* Adds the run, or the call of a handler, that lasted from the usage's `start` until now. */
void kymo_end_usage(struct kymo_usage *usage, uint64_t now);

/* For a region with histories. Each is called before the entry changes. */
void kymo_history_begins_run(struct kymo_task_entry *entry, struct kymo_task_history *history,
                             uint64_t now);
void kymo_history_ends_run(struct kymo_task_entry *entry, struct kymo_usage *usage, uint64_t now);

KYMO_HOT void kymo_entry_begins_run(struct kymo_task_entry *entry, uint32_t executor, uint64_t now)
{
    entry->since = now;
    entry->executor = (uint16_t)executor;
    entry->flags = (entry->flags & KYMO_ENTRY_HAS_PRIORITY) | KYMO_ENTRY_IN_USE | KYMO_ENTRY_RUNS;
}

KYMO_HOT void kymo_entry_ends_run(struct kymo_task_entry *entry, uint64_t now)
{
    entry->since = now;
    entry->flags &= (uint16_t)~KYMO_ENTRY_RUNS;
}

void kymo_entry_wakes(struct kymo_task_entry *entry, uint64_t now);
void kymo_entry_gets_priority(struct kymo_task_entry *entry, int16_t priority, uint64_t now);
void kymo_entry_blocks(struct kymo_task_entry *entry, uint32_t object, uint64_t now);
void kymo_entry_acquires(const struct kymo_task_entry *entry, uint32_t object);
void kymo_entry_releases(const struct kymo_task_entry *entry, uint32_t object);

/* Tasks that are ready before their executor's first run have not waited for it. */
void kymo_executor_starts(uint32_t executor, uint64_t now);

/* What the full hooks tell the tables. */
struct kymo_table_hooks {
    void (*change)(uint32_t executor, const struct kymo_executor_state *old, uint64_t ticks,
                   const struct kymo_executor_state *next);
    void (*wake)(uint32_t key, uint32_t node);
    void (*end)(uint32_t key);
    void (*interrupt)(uintptr_t vector, uint64_t ticks, uint64_t now);
};

/*
 * NULL until the program calls a hook of a preemptive kernel. From then on, the full hooks take
 * their slow path. Firmware that calls none links none of this.
 */
extern __attribute__((visibility("hidden"))) const struct kymo_table_hooks *kymo_table_hooks;

/* The lean hooks' form of kymo_assign_task. It takes the lock itself. */
bool kymo_lean_assign(uint32_t key, uint32_t node);

/* Gives the data of RUN_TASK and RUN_CONTINUES for this core's innermost lean run, if it has one.
 */
bool kymo_lean_run(uintptr_t *number, uint32_t *run_key);

/* Forgets the runs of an earlier recording. */
void kymo_lean_start(void);

#endif
