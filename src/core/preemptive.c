/* The hooks of a preemptive kernel, and the calls that name its objects and set its deadlines. */
#include "core/classes.h"
#include "core/errors.h"
#include "core/ring.h"
#include "core/task_states.h"
#include "core/tasks.h"

#include <kymo/preemptive.h>

#if KYMO_WITH_ACCOUNTING

static uint32_t key_on(uint32_t executor, uint64_t task)
{
    return kymo_task_key(kymo_set_of_nodes(kymo_tables_view()->executors[executor].set), task);
}

static void follow_change(uint32_t executor, const struct kymo_executor_state *old, uint64_t ticks,
                          const struct kymo_executor_state *next)
{
    uint64_t now = next->since + next->taken;
    struct kymo_task_entry *entry;
    kymo_port_hold hold;

    kymo_hold_tables(&hold);
    if (old->phase == KYMO_PHASE_UNSTARTED)
        kymo_executor_starts(executor, now);
    if (old->phase == KYMO_PHASE_RUNNING &&
        (entry = kymo_search_entries(key_on(executor, old->task))) != NULL) {
        if (kymo_has_histories()) {
            kymo_history_of(entry)->usage.start = now - ticks;
            kymo_history_ends_run(entry, &kymo_history_of(entry)->usage, now);
        }
        kymo_entry_ends_run(entry, now);
    }
    if (next->phase == KYMO_PHASE_RUNNING &&
        (entry = kymo_search_entries(key_on(executor, next->task))) != NULL) {
        entry->node = (uint16_t)next->node;
        if (kymo_has_histories())
            kymo_history_begins_run(entry, kymo_history_of(entry), now);
        kymo_entry_begins_run(entry, executor, now);
    }
    kymo_release_tables(&hold);
}

static void follow_wake(uint32_t key, uint32_t node)
{
    kymo_port_hold hold;

    kymo_hold_tables(&hold);

    struct kymo_task_entry *entry = kymo_search_entries(key);

    if (entry != NULL) {
        entry->node = (uint16_t)node;
        kymo_entry_wakes(entry, kymo_port_counter());
    }
    kymo_release_tables(&hold);
}

static void follow_end(uint32_t key)
{
    kymo_port_hold hold;

    kymo_hold_tables(&hold);

    struct kymo_task_entry *entry = kymo_search_entries(key);

    if (entry != NULL)
        kymo_free_entry(entry);
    kymo_release_tables(&hold);
}

static void follow_interrupt(uintptr_t vector, uint64_t ticks, uint64_t now)
{
    kymo_port_hold hold;

    kymo_hold_tables(&hold);

    struct kymo_usage *usage = kymo_interrupt_usage(vector);

    if (usage != NULL) {
        usage->start = now - ticks;
        kymo_end_usage(usage, now);
    }
    kymo_release_tables(&hold);
}

static struct kymo_task_entry *entry_for(const kymo_executor *executor, uintptr_t task,
                                         uint32_t key, uint32_t node)
{
    static const struct kymo_table_hooks hooks = {follow_change, follow_wake, follow_end,
                                                  follow_interrupt};
    struct kymo_recorder *recorder = kymo_registry();
    uint32_t index = kymo_handle_index(executor);
    struct kymo_task_entry *entry = kymo_claim_entry(key, node);

    if (kymo_table_hooks == NULL) {
        kymo_store(&kymo_table_hooks, &hooks);
        kymo_store(&recorder->fast_executors, 0);
        if (KYMO_ON_FIRMWARE)
            kymo_invalidate_marks(recorder);
    }
    if (entry == NULL || entry->flags != KYMO_ENTRY_IN_USE ||
        index >= kymo_view(recorder)->shape.executors)
        return entry;

    /* A task may get its entry in the middle of a run. */
    struct kymo_executor_reading run;

    if (kymo_read_executor(&kymo_view(recorder)->executors[index], 0, &run) &&
        run.state.phase == KYMO_PHASE_RUNNING && run.state.task == task)
        entry->flags |= KYMO_ENTRY_RUNS;
    return entry;
}

#else
#define entry_for(executor, task, key, node) kymo_entry_of(key)
#endif

#if KYMO_WITH_ACCOUNTING || KYMO_LEAN

/* Returns the time, or zero before the start. `id` is what the events know the task by. */
static uint64_t record_hook(uint32_t id, uint32_t node, kymo_event event, uint32_t value)
{
    struct kymo_recorder *recorder = kymo_running_after_any_fork();
    struct kymo_item items[KYMO_ON_FIRMWARE ? 2 : 4] = {
        {KYMO_OWN_RUN_TASK, id}, {event, event == KYMO_OWN_PRIORITY ? node << 16 | value : value}};

    return recorder == NULL              ? 0
           : kymo_is_on(KYMO_RUN_EVENTS) ? kymo_ring_write_few(recorder, items, 2)
                                         : kymo_port_counter();
}

static void take_hook(const kymo_executor *executor, uintptr_t task, uint32_t value,
                      kymo_event event)
{
    uint32_t set = kymo_set_of_nodes(kymo_handle_set(executor));
    kymo_port_hold hold;

    /* An executor has been opened, so there is a registry. */
    if (executor == NULL)
        return;

    /* On Linux, writing an event may take the port's lock. */
    uint32_t node = KYMO_LEAN ? 0 : kymo_find_task(kymo_registry(), set, task).node;
    uint64_t now = KYMO_LEAN ? 0 : record_hook(kymo_task_key(set, task), node, event, value);

    kymo_hold_tables(&hold);

    struct kymo_task_entry *entry = entry_for(executor, task, kymo_task_key(set, task), node);

    if (KYMO_LEAN && entry != NULL)
        now = record_hook(kymo_number_of(entry), entry->node, event, value);
    if (entry != NULL && (entry->flags & KYMO_ENTRY_RUNS) == 0)
        entry->executor = (uint16_t)kymo_handle_index(executor);
    if (event == KYMO_OWN_RELEASE)
        kymo_entry_releases(entry, value);
    else if (entry != NULL && event == KYMO_OWN_ACQUIRE)
        kymo_entry_acquires(entry, value);
    else if (entry != NULL && event == KYMO_OWN_BLOCK)
        kymo_entry_blocks(entry, value, now);
    else if (entry != NULL)
        kymo_entry_gets_priority(entry, (int16_t)value, now);
    kymo_release_tables(&hold);
}

void kymo_on_priority(kymo_executor *executor, uintptr_t task, int priority)
{
    int bounded = priority < INT16_MIN ? INT16_MIN : priority > INT16_MAX ? INT16_MAX : priority;

    take_hook(executor, task, (uint16_t)bounded, KYMO_OWN_PRIORITY);
}

void kymo_on_block(kymo_executor *executor, uintptr_t task, uintptr_t object)
{
    take_hook(executor, task, (uint32_t)object, KYMO_OWN_BLOCK);
}

void kymo_on_acquire(kymo_executor *executor, uintptr_t task, uintptr_t object)
{
    take_hook(executor, task, (uint32_t)object, KYMO_OWN_ACQUIRE);
}

void kymo_on_release(kymo_executor *executor, uintptr_t task, uintptr_t object)
{
    take_hook(executor, task, (uint32_t)object, KYMO_OWN_RELEASE);
}

#endif

int kymo_name_object(uintptr_t object, const char *name)
{
    return object != 0 ? kymo_name_number(KYMO_NOTE_OBJECT_NAME, (uint32_t)object, name)
                       : -KYMO_EINVAL;
}

int kymo_name_interrupt(uintptr_t vector, const char *name)
{
    return kymo_name_number(KYMO_NOTE_INTERRUPT_NAME, (uint32_t)vector, name);
}

int kymo_node_set_deadline(kymo_node *node, uint64_t ns)
{
    const uint64_t numbers[] = {KYMO_NOTE_DEADLINE, kymo_handle_index(node), ns};
    kymo_port_hold hold;

    if (kymo_node_name(node) == NULL)
        return -KYMO_EINVAL;
    kymo_port_lock(&hold);

    uint8_t *out = kymo_catalog_reserve(kymo_registry(), 4 + KYMO_NUMBER_MAX_SIZE);

    if (out != NULL)
        kymo_catalog_commit(kymo_registry(), kymo_note_put_numbers(out, numbers, 3));
    kymo_port_unlock(&hold);
    return out != NULL ? 0 : -KYMO_ENOSPC;
}

void kymo_on_allocate(uintptr_t address, size_t size)
{
    kymo_port_hold hold;

    kymo_record_2(KYMO_EVENT_HEAP_ALLOC, address, KYMO_EVENT_LENGTH, size);
    if (kymo_open_registry() == NULL)
        return;
    kymo_hold_tables(&hold);

    struct kymo_task_summary *summary = &kymo_tables_view()->header->tasks;

    if (address == 0)
        summary->heap_failures++;
    else if ((summary->heap_bytes += (uint32_t)size) > summary->heap_peak)
        summary->heap_peak = summary->heap_bytes;
    kymo_release_tables(&hold);
}

void kymo_on_free(uintptr_t address, size_t size)
{
    kymo_port_hold hold;

    kymo_record(KYMO_EVENT_HEAP_FREE, address);
    if (kymo_registry() == NULL)
        return;
    kymo_hold_tables(&hold);

    uint32_t *bytes = &kymo_tables_view()->header->tasks.heap_bytes;

    *bytes -= size < *bytes ? (uint32_t)size : *bytes;
    kymo_release_tables(&hold);
}
