/*
 * The least that kymo's hooks could take while they keep what they keep. These read the counter,
 * hash a task to its node, and write the items and totals, as the real ones do. But they know their
 * ring and executor without looking, and check nothing, so they are right only for one thread and a
 * few milliseconds.
 */
#include "hook_floor.h"

#include "core/passes.h"
#include "core/steps.h"
#include "core/wakes.h"
#include "format/monotonic.h"

#define RING_ITEMS 65536u
#define TASK_SLOTS 16u
#define COUNTER_SHIFT 3u

static struct {
    struct kymo_executor_entry entry;
    struct kymo_cell cells[TASK_SLOTS];
    struct kymo_node_histograms histograms;
    uint32_t node_of_slot[TASK_SLOTS];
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

void floor_record(kymo_event event, uintptr_t data)
{
    append(&(struct kymo_item){event, data}, 1, counter());
}

void floor_run_begin(uintptr_t task)
{
    uint64_t now = counter();
    uint32_t node = kymo_load(&region.node_of_slot[kymo_task_home(NULL, 0, task) % TASK_SLOTS]);

    append((struct kymo_item[]){{KYMO_OWN_RUN_TASK, task}, {KYMO_OWN_RUN_BEGIN, node}}, 2, now);
    move_on(&region.entry, KYMO_RUNNING_COPY, ticks_in(KYMO_RESTING_COPY, now), task,
            KYMO_PHASE_RUNNING, node);
}

void floor_run_end(void)
{
    uint64_t now = counter();
    uint64_t ticks = ticks_in(KYMO_RUNNING_COPY, now);

    append((struct kymo_item[]){{KYMO_OWN_RUN_LENGTH, ticks}, {KYMO_OWN_RUN_END, 0}}, 2, now);
    end_run(ticks);
}

#ifdef REPLACES_FIBER_HOOKS

void kymo_switch_slot_(kymo_executor *executor, struct kymo_task_slot *next, uint32_t reason)
{
    const struct kymo_executor_state *rest = &region.entry.copies[KYMO_RESTING_COPY];
    uint64_t now = counter();
    uint64_t ticks = ticks_in(KYMO_RUNNING_COPY, now);

    append((struct kymo_item[]){{KYMO_OWN_RUN_LENGTH, ticks},
                                {KYMO_OWN_RUN_END, reason},
                                {KYMO_OWN_RUN_TASK, next->task},
                                {KYMO_OWN_RUN_BEGIN, (uintptr_t)executor}},
           4, now);
    end_run(ticks);
    if ((reason & KYMO_BEGINS_PASS) != 0) {
        kymo_count_in(&region.entry.passes);
        kymo_begin_pass(&region.entry, now, 0, rest->runs);
    }
    move_on(&region.entry, KYMO_RUNNING_COPY, 0, next->task, KYMO_PHASE_RUNNING,
            next->owner % TASK_SLOTS);
    if (next->woken != 0) {
        uint64_t delay = now - next->woken;

        next->woken = 0;
        kymo_add_wake(&region.cells[next->owner % TASK_SLOTS], delay);
        kymo_count_in(&region.histograms.wake_delays[delay % 8]);
    }
}

void kymo_wake_slot_(struct kymo_task_slot *slot, const struct kymo_task_slot *waker,
                     kymo_event also, uintptr_t data)
{
    const struct kymo_item items[] = {
        {also, data}, {KYMO_OWN_RUN_TASK, slot->task}, {KYMO_OWN_WAKE, slot->owner}};

    (void)waker;
    slot->woken = counter();
    if (also == KYMO_EVENT_EMPTY)
        append(items + 1, 2, slot->woken);
    else
        append(items, 3, slot->woken);
}

#endif
