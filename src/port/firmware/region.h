/* The static region. It is laid out as kymo_region_format would. */
#ifndef KYMO_PORT_FIRMWARE_REGION_H
#define KYMO_PORT_FIRMWARE_REGION_H

#include "format/region.h"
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
    KYMO_EXECUTOR_SLOTS = KYMO_LEAN ? 0 : KYMO_MAX_EXECUTORS,
    KYMO_CELL_SLOTS = KYMO_EXECUTOR_SLOTS + KYMO_WITH_ACCOUNTING * KYMO_MAX_CELLS,
    KYMO_HISTOGRAM_SLOTS = KYMO_HISTOGRAMS * KYMO_CELL_SLOTS,
    KYMO_LONGEST_SLOTS = KYMO_WITH_ACCOUNTING * KYMO_MAX_HOLDUPS,
    KYMO_NODE_SLOTS = KYMO_BUILT_IN_NODES + KYMO_MAX_NODES,
    KYMO_TASK_SLOTS = KYMO_WITH_ACCOUNTING ? KYMO_POWER_OF_TWO_FROM(2 * KYMO_MAX_TASKS) : 1,
    KYMO_ENTRY_SLOTS = KYMO_WITH_ACCOUNTING || KYMO_LEAN ? KYMO_MAX_TASKS : 0,
    KYMO_HISTORY_SLOTS = KYMO_TASK_TOTALS * KYMO_ENTRY_SLOTS,
    KYMO_INTERRUPT_SLOTS = KYMO_HISTORY_SLOTS != 0 ? KYMO_MAX_INTERRUPTS : 0,
    KYMO_WAKE_SLOTS = KYMO_WITH_ACCOUNTING * KYMO_TASK_SLOTS,
    KYMO_LOCK_SLOTS = KYMO_ENTRY_SLOTS != 0 ? KYMO_MAX_LOCKS : 0
};

#define KYMO_SECTION_START _Alignas(128)

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the format sets the order. */
__extension__ struct kymo_static_region {
    struct kymo_region_header header;
    KYMO_SECTION_START struct kymo_ring rings[KYMO_CORES];
    KYMO_SECTION_START uint8_t catalog[KYMO_NAME_BYTES];
    KYMO_SECTION_START struct kymo_thread_entry threads[KYMO_THREAD_SLOTS];
    KYMO_SECTION_START struct kymo_executor_entry executors[KYMO_EXECUTOR_SLOTS];
    KYMO_SECTION_START struct kymo_cell cells[KYMO_CELL_SLOTS];
    KYMO_SECTION_START struct kymo_node_histograms histograms[KYMO_HISTOGRAM_SLOTS];
    KYMO_SECTION_START struct kymo_holdup long_runs[KYMO_LONGEST_SLOTS];
    KYMO_SECTION_START struct kymo_long_pass long_passes[KYMO_LONGEST_SLOTS];
    KYMO_SECTION_START struct kymo_holdup long_waits[KYMO_LONGEST_SLOTS];
    KYMO_SECTION_START struct kymo_holdup recent_stalls[KYMO_LONGEST_SLOTS];
    KYMO_SECTION_START struct kymo_task_history histories[KYMO_HISTORY_SLOTS];
    struct kymo_usage interrupts[KYMO_INTERRUPT_SLOTS];
    uint64_t wakes[KYMO_WAKE_SLOTS];
    struct kymo_task_entry entries[KYMO_ENTRY_SLOTS];
    struct kymo_held_lock locks[KYMO_LOCK_SLOTS];
    uint32_t items[KYMO_CORES][KYMO_RING_ITEMS * KYMO_ITEM_WORDS];
};

extern struct kymo_static_region kymo_region;

/* A struct kymo_region_view. The function below finds the tables of the longest. */
#define KYMO_STATIC_VIEW                                                                           \
    {                                                                                              \
        .shape = {.word_size = sizeof(uintptr_t),                                                  \
                  .rings = KYMO_CORES,                                                             \
                  .ring_items = KYMO_RING_ITEMS,                                                   \
                  .catalog_bytes = KYMO_NAME_BYTES,                                                \
                  .threads = KYMO_THREAD_SLOTS,                                                    \
                  .executors = KYMO_EXECUTOR_SLOTS,                                                \
                  .cells = KYMO_CELL_SLOTS,                                                        \
                  .histograms = KYMO_HISTOGRAM_SLOTS,                                              \
                  .holdups = {KYMO_LONGEST_SLOTS, KYMO_LONGEST_SLOTS, KYMO_LONGEST_SLOTS,          \
                              KYMO_LONGEST_SLOTS},                                                 \
                  .rows = {KYMO_HISTORY_SLOTS, KYMO_INTERRUPT_SLOTS, KYMO_WAKE_SLOTS,              \
                           KYMO_ENTRY_SLOTS, KYMO_LOCK_SLOTS}},                                    \
        .header = &kymo_region.header, .rings = kymo_region.rings, .catalog = kymo_region.catalog, \
        .threads = kymo_region.threads, .executors = kymo_region.executors,                        \
        .cells = kymo_region.cells, .histograms = KYMO_HISTOGRAMS ? kymo_region.histograms : NULL, \
        .items = (uint32_t *)kymo_region.items,                                                    \
        .tables = {kymo_region.histories, kymo_region.interrupts, kymo_region.wakes,               \
                   kymo_region.entries, kymo_region.locks},                                        \
    }

static inline uint8_t *kymo_static_holdups(enum kymo_holdup_kind kind)
{
    return kind == KYMO_LONG_RUNS     ? (uint8_t *)kymo_region.long_runs
           : kind == KYMO_LONG_PASSES ? (uint8_t *)kymo_region.long_passes
           : kind == KYMO_LONG_WAITS  ? (uint8_t *)kymo_region.long_waits
                                      : (uint8_t *)kymo_region.recent_stalls;
}

#endif
