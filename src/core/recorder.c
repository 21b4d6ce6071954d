#include "core/recorder.h"

#include "core/catalog.h"
#include "core/classes.h"
#include "core/tasks.h"
#include "core/totals.h"

#define ANCHOR_INTERVAL_MS 8u
#define MARKS_PER_LAP 32u

/* With the largest batch, this still leaves a mark in the trusted part of the smallest ring. */
#define MARK_INTERVAL_MIN 24u

struct kymo_recorder *kymo_registry_recorder;
struct kymo_recorder *kymo_running_recorder;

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

bool kymo_recorder_init(struct kymo_recorder *recorder, void *memory,
                        const struct kymo_region_shape *shape)
{
    uint32_t interval = shape->ring_items / MARKS_PER_LAP;

    recorder->ring_mask = shape->ring_items - 1;
    recorder->mark_interval = interval > MARK_INTERVAL_MIN ? interval : MARK_INTERVAL_MIN;
    return kymo_region_format(&recorder->view, memory, shape) && kymo_catalog_init(recorder);
}

void kymo_recorder_install(struct kymo_recorder *recorder)
{
    struct kymo_recorder *previous = kymo_registry();

    if (previous != NULL) {
        kymo_catalog_inherit(recorder, previous);
        kymo_tasks_inherit(recorder, previous);
    }
    kymo_store_release(&kymo_registry_recorder, recorder);
}

/* Heads run on, so a writer that was held up across a restart cannot commit over newer items. */
static void empty_rings(const struct kymo_region_view *view)
{
    for (uint32_t i = 0; i < view->shape.rings; i++) {
        struct kymo_ring *ring = &view->rings[i];

        kymo_store_64(&ring->first, kymo_load_64(&ring->head) / 2);
        for (unsigned which = 0; which < 2; which++) {
            kymo_store_64(&ring->marks[which].due, 0);
            kymo_store_64(&ring->marks[which].writer, 0);
        }
    }
}

void kymo_recorder_start(uint32_t frequency)
{
    struct kymo_recorder *recorder = kymo_registry();
    struct kymo_region_header *header = recorder->view.header;
    uint64_t interval = (uint64_t)frequency * ANCHOR_INTERVAL_MS / 1000 + 1;
    uint64_t longest = KYMO_TIME_WRAP - KYMO_TIME_WRAP / 4;

    /* A hook from before a restart may be reading these, and then they stay as they are. */
    if (header->frequency != frequency) {
        recorder->anchor_interval = interval < longest ? interval : longest;
        recorder->tick_uptime = (UINT64_C(1) << (32 + KYMO_TICK_SCALE_BITS)) / frequency;
        recorder->stall_ticks = (uint64_t)frequency * KYMO_DEFAULT_STALL_MS / 1000;
        header->frequency = frequency;
    }
    kymo_store(&recorder->generation, ++starts);
    kymo_store(&header->thread_count, 0);
    empty_rings(&recorder->view);
    kymo_totals_reset(recorder);
    header->started = kymo_port_clock();
    kymo_store_release(&kymo_running_recorder, recorder);
    kymo_classes_apply();
}

void kymo_recorder_stop(void)
{
    kymo_store_release(&kymo_running_recorder, NULL);
    kymo_classes_apply();
}
