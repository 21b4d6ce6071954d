#include "core/recorder.h"

#include "core/catalog.h"
#include "core/classes.h"
#include "core/task_states.h"
#include "core/tasks.h"
#include "core/totals.h"

#define ANCHOR_INTERVAL_MS 8u
#define MARKS_PER_LAP 32u

/* With the largest batch, this still leaves a mark in the trusted part of the smallest ring. */
#define MARK_INTERVAL_MIN 24u

struct kymo_recorder *kymo_registry_recorder;
struct kymo_running_page kymo_running_page;

static uint32_t starts;

struct kymo_recorder *kymo_open_registry(void)
{
    kymo_port_hold hold;

    if (kymo_registry() == NULL) {
        kymo_port_lock(&hold);
        if (kymo_registry() == NULL) {
            struct kymo_recorder *first = kymo_port_first_recorder();

            if (first != NULL)
                kymo_recorder_install(first);
        }
        kymo_port_unlock(&hold);
    }
    return kymo_registry();
}

void kymo_count_shortfall(struct kymo_recorder *recorder, enum kymo_shortfall kind)
{
    if (kymo_load(&recorder->registered.shortfalls[kind]) >= UINT32_MAX / 2)
        return;
    kymo_port_add(&recorder->registered.shortfalls[kind], 1);
    if (kymo_running() == recorder)
        kymo_port_add(&kymo_view(recorder)->header->shortfalls[kind], 1);
}

size_t kymo_tables_size(const struct kymo_capacity *capacity)
{
    size_t links = KYMO_WITH_ACCOUNTING ? capacity->region.executors : 0;

    return capacity->task_slots * sizeof(struct kymo_task_slot) +
           capacity->nodes * (sizeof(struct kymo_node_entry) + links * sizeof(uint16_t));
}

bool kymo_recorder_init(struct kymo_recorder *recorder, void *tables, void *region,
                        const struct kymo_capacity *capacity)
{
    uint32_t interval = capacity->region.ring_items / MARKS_PER_LAP;

    recorder->ring_mask = capacity->region.ring_items - 1;
    recorder->mark_interval = interval > MARK_INTERVAL_MIN ? interval : MARK_INTERVAL_MIN;
    recorder->tasks = tables;
    recorder->nodes = (void *)(recorder->tasks + capacity->task_slots);
    recorder->cell_index = (void *)(recorder->nodes + capacity->nodes);
    recorder->task_mask = capacity->task_slots - 1;
    recorder->node_capacity = capacity->nodes;
    recorder->cells_used = capacity->region.executors;
    recorder->fast_executors = kymo_table_hooks == NULL ? capacity->region.executors : 0;
    return capacity->nodes < UINT16_MAX &&
           kymo_region_format(&recorder->view, region, &capacity->region) &&
           kymo_catalog_init(recorder);
}

/* Priorities, locks and the heap's figures outlast a restart, as adoptions do. */
static void carry_task_states(const struct kymo_region_view *to,
                              const struct kymo_region_view *from)
{
    if (to->shape.rows[KYMO_TABLE_TASKS] != from->shape.rows[KYMO_TABLE_TASKS])
        return;
    to->header->tasks = from->header->tasks;
    if (kymo_table_hooks != NULL)
        __builtin_memcpy(to->tables[KYMO_TABLE_TASKS], from->tables[KYMO_TABLE_TASKS],
                         (size_t)((uint8_t *)to->items - (uint8_t *)to->tables[KYMO_TABLE_TASKS]));
}

void kymo_recorder_install(struct kymo_recorder *recorder)
{
    struct kymo_recorder *previous = kymo_registry();

    if (!KYMO_ON_FIRMWARE && previous != NULL) {
        kymo_catalog_inherit(recorder, previous);
        kymo_tasks_inherit(recorder, previous);
        carry_task_states(&recorder->view, &previous->view);
    }
    kymo_store_release(&kymo_registry_recorder, recorder);
}

void kymo_recorder_renew(const struct kymo_recorder *recorder, void *region)
{
    const struct kymo_region_view *old = &recorder->view;
    struct kymo_region_view next;

    kymo_region_format(&next, region, &old->shape);
    /*
     * Heads keep their values, so that a writer that was preempted cannot commit over newer items.
     */
    for (uint32_t i = 0; i < old->shape.rings; i++) {
        next.rings[i].head = kymo_load_64(&old->rings[i].head);
        next.rings[i].first = next.rings[i].head / 2;
        /* Partner: kymo_publish_lead. */
        next.rings[i].counter_lead = kymo_load_64(&old->rings[i].counter_lead);
    }
    __builtin_memcpy(next.catalog, old->catalog, recorder->registered.catalog_size);
    next.header->catalog_size = recorder->registered.catalog_size;
    next.header->executor_count = recorder->registered.executors;
    next.header->frequency = recorder->frequency;
    carry_task_states(&next, old);
}

static void scale_to(struct kymo_recorder *recorder, uint32_t frequency)
{
    uint64_t interval = (uint64_t)frequency * ANCHOR_INTERVAL_MS / 1000 + 1;
    uint64_t longest = KYMO_TIME_WRAP - KYMO_TIME_WRAP / 4;

    recorder->frequency = frequency;
    recorder->anchor_interval = interval < longest ? interval : longest;
    recorder->tick_uptime = (UINT64_C(1) << (32 + KYMO_TICK_SCALE_BITS)) / frequency;
    recorder->tick_units = KYMO_TICK_UNITS(frequency);
    recorder->stall_ticks = KYMO_STALL_TICKS(frequency);
    recorder->long_ticks = KYMO_LONG_TICKS(frequency);
    for (uint32_t ticks = 0; ticks < sizeof recorder->first_buckets; ticks++)
        recorder->first_buckets[ticks] = (uint8_t)kymo_bucket_of_short(recorder, ticks);
}

void kymo_recorder_start(uint32_t frequency)
{
    struct kymo_recorder *recorder = kymo_registry();
    struct kymo_region_header *header = recorder->view.header;
    struct kymo_anchor now = kymo_port_clock();

    /* A hook from before a restart may be reading the scales, so they are not rewritten in vain. */
    if (recorder->frequency != frequency)
        scale_to(recorder, frequency);
    header->frequency = frequency;
    for (unsigned kind = 0; kind < KYMO_HOLDUP_KINDS; kind++)
        header->holdups[kind].floor = (uint32_t)(recorder->long_ticks >> KYMO_FLOOR_SHIFT);
    kymo_carry_shortfalls(&recorder->registered, header);
    kymo_publish_lead(recorder, kymo_counter_lead(now, frequency));
    header->started = now;
    /* Partner: kymo_register_thread_now. */
    kymo_store_release(&recorder->generation, ++starts);
    kymo_store_release(&kymo_running_page.recorder, recorder);
    kymo_classes_apply();
}

void kymo_recorder_stop(void)
{
    kymo_store_release(&kymo_running_page.recorder, NULL);
    kymo_classes_apply();
}
