#include "settings.h"

#include "core/tasks.h"
#include "format/environment.h"
#include "format/option_size.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* 16 MiB, less the recorder itself and the rounding to pages. */
#define BUDGET ((16u << 20) - sizeof(struct kymo_recorder) - 2 * (size_t)KYMO_PORT_PAGE)

#define SHRUNK_RING_ITEMS_MIN 1024u

#define DEFAULT_EXECUTORS 256u
#define DEFAULT_NODES 1024u
#define PREEMPTIVE_TASKS 256u
#define HELD_LOCKS 256u
#define INTERRUPTS 64u
#define SHOWN_WAKES 2048u
#define DEFAULT_TASKS 32768u

#define EXECUTORS_MAX 4096u
#define NODES_MAX 65000u
#define TASKS_MAX (1u << 26)

#define THREADS 1024u
#define LONG_RUNS 1024u
#define LONG_PASSES_AND_WAITS 128u
#define RECENT_STALLS 32u
#define CELLS_MAX 65534u
#define SPARE_CELLS 512u

/* A typical name takes far less, which leaves room for long ones. */
#define CATALOG_BYTES_PER_NAME 96u
#define CATALOG_BYTES_FOR_MODULES (192u << 10)

#define CRASH_WORDS 2048u

/* No release's struct is shorter. */
#define CONFIG_SIZE_MIN (offsetof(struct kymo_config, max_tasks) + sizeof(size_t))

static bool is_in_range(const char *name, size_t value, size_t least, size_t most)
{
    if (value == 0 || (value >= least && value <= most))
        return true;
    fprintf(stderr, "kymo: kymo_config.%s is %zu; it must be from %zu to %zu\n", name, value, least,
            most);
    return false;
}

static bool copy_config(const struct kymo_config *config, struct kymo_config *settings)
{
    if (config->size < CONFIG_SIZE_MIN || config->size > KYMO_OPTIONS_SIZE_MAX) {
        fprintf(stderr, "kymo: kymo_config.size is %zu; set it to sizeof(struct kymo_config)\n",
                config->size);
        return false;
    }
    if (config->size > sizeof *config &&
        !kymo_are_known_options(config, config->size, sizeof *config)) {
        fputs("kymo: kymo_config sets a field that needs a newer libkymo\n", stderr);
        return false;
    }
    memcpy(settings, config, config->size < sizeof *config ? config->size : sizeof *config);
    return is_in_range("ring_items", settings->ring_items, KYMO_RING_ITEMS_MIN,
                       KYMO_RING_ITEMS_MAX) &&
           is_in_range("max_executors", settings->max_executors, 1, EXECUTORS_MAX) &&
           is_in_range("max_nodes", settings->max_nodes, 1, NODES_MAX) &&
           is_in_range("max_tasks", settings->max_tasks, 1, TASKS_MAX) &&
           is_in_range("crash_dump", settings->crash_dump, KYMO_DUMP_BASE64, KYMO_DUMP_ZLIB);
}

static bool read_ring_items(size_t *ring_items)
{
    const char *text = secure_getenv(KYMO_RING_ITEMS_VARIABLE);
    size_t value;

    if (!kymo_parse_ring_items(text, &value)) {
        fprintf(stderr, "kymo: " KYMO_BAD_RING_ITEMS "\n", text, KYMO_RING_ITEMS_MIN,
                KYMO_RING_ITEMS_MAX);
        return false;
    }
    if (*ring_items == 0)
        *ring_items = value;
    return true;
}

static bool read_crash_settings(struct kymo_config *settings)
{
    const char *format = secure_getenv(KYMO_CRASH_DUMP_VARIABLE);

    if (!kymo_is_crash_dump(format)) {
        fprintf(stderr, "kymo: " KYMO_BAD_CRASH_DUMP "\n", format);
        return false;
    }
    if (settings->crash_dump == 0 && format != NULL && format[0] != '\0')
        settings->crash_dump = strcmp(format, "zlib") == 0 ? KYMO_DUMP_ZLIB : KYMO_DUMP_BASE64;
    if (settings->crash_file == NULL)
        settings->crash_file = secure_getenv("KYMO_CRASH_FILE");
    if (settings->crash_file != NULL && settings->crash_file[0] == '\0')
        settings->crash_file = NULL;
    return true;
}

bool kymo_read_settings(const struct kymo_config *config, struct kymo_config *settings)
{
    *settings = (struct kymo_config){0};
    return (config == NULL || copy_config(config, settings)) &&
           read_ring_items(&settings->ring_items) && read_crash_settings(settings);
}

static uint32_t power_of_two_from(size_t least)
{
    uint32_t power = 1;

    while (power < least)
        power *= 2;
    return power;
}

static uint32_t larger(uint32_t a, uint32_t b)
{
    return a > b ? a : b;
}

static uint32_t or_default(size_t setting, uint32_t fallback)
{
    return setting != 0 ? (uint32_t)setting : fallback;
}

static uint32_t count_tasks(const struct kymo_recorder *recorder)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i <= recorder->task_mask; i++)
        count += kymo_load(&recorder->tasks[i].owner) != KYMO_SLOT_FREE;
    return count;
}

static void hold_contents(struct kymo_capacity *capacity, const struct kymo_recorder *previous)
{
    const struct kymo_registered *registered = &previous->registered;

    capacity->nodes = larger(capacity->nodes, registered->nodes);
    capacity->region.executors = larger(
        capacity->region.executors, registered->executors + kymo_reserved_executors(registered));
    capacity->region.catalog_bytes = registered->catalog_size;
    if (capacity->task_slots <= previous->task_mask)
        capacity->task_slots =
            larger(capacity->task_slots, power_of_two_from(count_tasks(previous) * (size_t)2));
}

static void add_totals(struct kymo_capacity *capacity)
{
    struct kymo_region_shape *shape = &capacity->region;
    uint32_t cells = 2 * capacity->nodes + shape->executors + SPARE_CELLS;

    shape->histograms = shape->cells = cells < CELLS_MAX ? cells : CELLS_MAX;
    shape->holdups[KYMO_LONG_RUNS] = LONG_RUNS;
    shape->holdups[KYMO_LONG_PASSES] = shape->holdups[KYMO_LONG_WAITS] = LONG_PASSES_AND_WAITS;
    shape->holdups[KYMO_RECENT_STALLS] = RECENT_STALLS;
}

static struct kymo_capacity size_tables(const struct kymo_config *settings, uint32_t rings,
                                        const struct kymo_recorder *previous)
{
    uint32_t tasks = KYMO_WITH_ACCOUNTING ? or_default(settings->max_tasks, DEFAULT_TASKS) : 0;
    uint32_t ring_items = or_default(settings->ring_items, KYMO_RING_ITEMS_MAX);
    struct kymo_capacity capacity = {
        .nodes = KYMO_BUILT_IN_NODES + or_default(settings->max_nodes, DEFAULT_NODES),
        .task_slots = power_of_two_from(2 * (size_t)tasks),
        .region = {
            .word_size = sizeof(uintptr_t),
            .rings = rings,
            .ring_items = KYMO_WITH_EVENTS ? power_of_two_from(ring_items) : KYMO_RING_ITEMS_MIN,
            .threads = THREADS,
            /* The extra entry is for "(other)". */
            .executors = or_default(settings->max_executors, DEFAULT_EXECUTORS) + 1,
            .snapshots = 1,
            .crash_bytes = sizeof(struct kymo_crash) + CRASH_WORDS * sizeof(struct kymo_crash_word),
        }};
    struct kymo_region_shape *shape = &capacity.region;

#if KYMO_WITH_ACCOUNTING && !defined(KYMO_IN_AGENT)
    shape->rows[KYMO_TABLE_TASKS] = shape->rows[KYMO_TABLE_HISTORIES] = PREEMPTIVE_TASKS;
    shape->rows[KYMO_TABLE_LOCKS] = HELD_LOCKS;
    shape->rows[KYMO_TABLE_INTERRUPTS] = INTERRUPTS;
    shape->rows[KYMO_TABLE_WAKES] = SHOWN_WAKES;
#endif
    shape->executors += KYMO_PORT_OWN_EXECUTORS;
    if (previous != NULL)
        hold_contents(&capacity, previous);
    shape->catalog_bytes =
        larger(shape->catalog_bytes, (capacity.nodes + shape->executors) * CATALOG_BYTES_PER_NAME +
                                         CATALOG_BYTES_FOR_MODULES);
    shape->cells = shape->executors;
    if (KYMO_WITH_ACCOUNTING && rings != 0)
        add_totals(&capacity);
    return capacity;
}

struct kymo_capacity kymo_capacity_for(const struct kymo_config *settings, uint32_t rings,
                                       const struct kymo_recorder *previous)
{
    struct kymo_capacity capacity = size_tables(settings, rings, previous);
    /* Larger tables that the caller asked for come on top of the budget, not out of the rings. */
    struct kymo_capacity usual = size_tables(&(struct kymo_config){0}, rings, NULL);

    while (kymo_region_size(&usual.region) + kymo_tables_size(&usual) > BUDGET)
        usual.region.ring_items /= 2;
    if (settings->ring_items == 0)
        capacity.region.ring_items = usual.region.ring_items;
    return capacity;
}

void kymo_shrink_rings(struct kymo_region_shape *shape, uint64_t size)
{
    while (shape->ring_items > SHRUNK_RING_ITEMS_MIN && kymo_region_size(shape) > size)
        shape->ring_items /= 2;
}
