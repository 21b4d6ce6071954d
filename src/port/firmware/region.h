/* The static region. It is laid out as kymo_region_format would. */
#ifndef KYMO_PORT_FIRMWARE_REGION_H
#define KYMO_PORT_FIRMWARE_REGION_H

#include "format/region_view.h"
#include "port/firmware/config.h"

#define KYMO_FILL_RIGHT_(bits, shift) ((bits) | (bits) >> (shift))
#define KYMO_POWER_OF_TWO_FROM(least)                                                              \
    (KYMO_FILL_RIGHT_(KYMO_FILL_RIGHT_(KYMO_FILL_RIGHT_(KYMO_FILL_RIGHT_((least)-1, 1), 2), 4),    \
                      8) +                                                                         \
     1)

enum {
    KYMO_ITEM_WORDS = 1 + sizeof(uintptr_t) / 4,
    /* Room for each core to be named again. */
    KYMO_THREAD_SLOTS = KYMO_POWER_OF_TWO_FROM(2 * KYMO_CORES),
    KYMO_EXECUTOR_SLOTS = KYMO_MAX_EXECUTORS + 1,
    KYMO_CELL_SLOTS = KYMO_EXECUTOR_SLOTS + KYMO_WITH_ACCOUNTING * KYMO_MAX_CELLS,
    KYMO_HOLDUP_SLOTS = KYMO_WITH_ACCOUNTING * KYMO_MAX_HOLDUPS,
    KYMO_NODE_SLOTS = KYMO_BUILT_IN_NODES + KYMO_MAX_NODES,
    KYMO_TASK_SLOTS = KYMO_WITH_ACCOUNTING ? KYMO_POWER_OF_TWO_FROM(2 * KYMO_MAX_TASKS) : 1
};

#define KYMO_SECTION_START _Alignas(128)

__extension__ struct kymo_static_region {
    struct kymo_region_header header;
    KYMO_SECTION_START struct kymo_ring rings[KYMO_CORES];
    KYMO_SECTION_START uint8_t catalog[KYMO_NAME_BYTES];
    KYMO_SECTION_START struct kymo_thread_entry threads[KYMO_THREAD_SLOTS];
    KYMO_SECTION_START struct kymo_executor_entry executors[KYMO_EXECUTOR_SLOTS];
    KYMO_SECTION_START struct kymo_cell cells[KYMO_CELL_SLOTS];
    KYMO_SECTION_START struct kymo_node_histograms histograms[KYMO_HISTOGRAMS * KYMO_CELL_SLOTS];
    KYMO_SECTION_START struct kymo_holdup long_runs[KYMO_HOLDUP_SLOTS];
    KYMO_SECTION_START struct kymo_long_pass long_passes[KYMO_HOLDUP_SLOTS];
    KYMO_SECTION_START struct kymo_holdup long_waits[KYMO_HOLDUP_SLOTS];
    KYMO_SECTION_START struct kymo_holdup recent_stalls[KYMO_HOLDUP_SLOTS];
    KYMO_SECTION_START uint32_t items[KYMO_CORES][KYMO_RING_ITEMS * KYMO_ITEM_WORDS];
};

extern struct kymo_static_region kymo_region;

#define KYMO_STATIC_SHAPE                                                                          \
    {                                                                                              \
        .word_size = sizeof(uintptr_t), .rings = KYMO_CORES, .ring_items = KYMO_RING_ITEMS,        \
        .catalog_bytes = KYMO_NAME_BYTES, .threads = KYMO_THREAD_SLOTS,                            \
        .executors = KYMO_EXECUTOR_SLOTS, .cells = KYMO_CELL_SLOTS,                                \
        .histograms = KYMO_HISTOGRAMS * KYMO_CELL_SLOTS,                                           \
        .holdups = {KYMO_HOLDUP_SLOTS, KYMO_HOLDUP_SLOTS, KYMO_HOLDUP_SLOTS, KYMO_HOLDUP_SLOTS},   \
    }

#endif
