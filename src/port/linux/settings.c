#include "settings.h"

#include "format/shared_memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* 16 MiB, less room for the recorder itself. */
#define REGION_BUDGET ((16u << 20) - (64u << 10))

#define DEFAULT_EXECUTORS 256u
#define DEFAULT_NODES 1024u
#define DEFAULT_TASKS 32768u

#define EXECUTORS_MAX 4096u
#define NODES_MAX 65000u
#define TASKS_MAX (1u << 26)

#define THREADS 1024u
#define LONG_RUNS 1024u
#define CELLS_MAX 65534u
#define SPARE_CELLS 1024u

/* The usual name takes far less, which leaves room for long ones. */
#define CATALOG_BYTES_PER_NAME 96u
#define CATALOG_BYTES_FOR_MODULES (192u << 10)

/* Fiber groups, and the stack pool. */
#define SNAPSHOTS 257u
#define CRASH_STACK_BYTES (64u << 10)

/* The first release's struct ended here. */
#define CONFIG_SIZE_MIN (offsetof(struct kymo_config, max_tasks) + sizeof(size_t))
#define CONFIG_SIZE_MAX 4096u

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
    if (config->size < CONFIG_SIZE_MIN || config->size > CONFIG_SIZE_MAX) {
        fprintf(stderr, "kymo: kymo_config.size is %zu; set it to sizeof(struct kymo_config)\n",
                config->size);
        return false;
    }
    for (size_t i = sizeof *config; i < config->size; i++) {
        if (((const uint8_t *)config)[i] != 0) {
            fputs("kymo: kymo_config sets a field that needs a newer libkymo\n", stderr);
            return false;
        }
    }
    memcpy(settings, config, config->size < sizeof *config ? config->size : sizeof *config);
    return is_in_range("ring_items", settings->ring_items, KYMO_RING_ITEMS_MIN,
                       KYMO_RING_ITEMS_MAX) &&
           is_in_range("max_executors", settings->max_executors, 1, EXECUTORS_MAX) &&
           is_in_range("max_nodes", settings->max_nodes, 1, NODES_MAX) &&
           is_in_range("max_tasks", settings->max_tasks, 1, TASKS_MAX);
}

static bool read_ring_items(size_t *ring_items)
{
    const char *text = secure_getenv("KYMO_RING_ITEMS");

    if (text == NULL || text[0] == '\0')
        return true;

    unsigned long long value = strtoull(text, NULL, 10);

    if (text[strspn(text, "0123456789")] != '\0' || value < KYMO_RING_ITEMS_MIN ||
        value > KYMO_RING_ITEMS_MAX) {
        fprintf(stderr, "kymo: KYMO_RING_ITEMS is \"%.40s\"; it must be a number from %u to %u\n",
                text, KYMO_RING_ITEMS_MIN, KYMO_RING_ITEMS_MAX);
        return false;
    }
    if (*ring_items == 0)
        *ring_items = (size_t)value;
    return true;
}

bool kymo_read_settings(const struct kymo_config *config, struct kymo_config *settings)
{
    *settings = (struct kymo_config){0};
    return (config == NULL || copy_config(config, settings)) &&
           read_ring_items(&settings->ring_items);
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

static uint32_t count_tasks(const struct kymo_region_view *view)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < view->shape.task_slots; i++)
        count += kymo_load(&view->tasks[i].node) != KYMO_SLOT_FREE;
    return count;
}

static struct kymo_region_shape shape_tables(const struct kymo_config *settings, uint32_t rings,
                                             const struct kymo_region_view *previous)
{
    uint32_t tasks = or_default(settings->max_tasks, DEFAULT_TASKS);
    struct kymo_region_shape shape = {
        .word_size = sizeof(uintptr_t),
        .rings = rings,
        .ring_items = power_of_two_from(or_default(settings->ring_items, KYMO_RING_ITEMS_MAX)),
        .threads = THREADS,
        .nodes = KYMO_BUILT_IN_NODES + or_default(settings->max_nodes, DEFAULT_NODES),
        .task_slots = power_of_two_from(2 * (size_t)tasks),
        .executors = or_default(settings->max_executors, DEFAULT_EXECUTORS),
        .long_runs = LONG_RUNS,
        .snapshots = SNAPSHOTS,
        .crash_bytes = sizeof(struct kymo_crash) + CRASH_STACK_BYTES,
    };

    if (previous != NULL) {
        shape.nodes = larger(shape.nodes, previous->header->node_count);
        shape.executors = larger(shape.executors, previous->header->executor_count);
        if (shape.task_slots < previous->shape.task_slots)
            shape.task_slots =
                larger(shape.task_slots, power_of_two_from(count_tasks(previous) * (size_t)2));
        shape.catalog_bytes = previous->header->catalog_size;
    }
    shape.catalog_bytes =
        larger(shape.catalog_bytes, (shape.nodes + shape.executors) * CATALOG_BYTES_PER_NAME +
                                        CATALOG_BYTES_FOR_MODULES);

    uint32_t cells = 2 * (shape.executors + shape.nodes) + SPARE_CELLS;

    shape.histograms = shape.cells = cells < CELLS_MAX ? cells : CELLS_MAX;

    return shape;
}

struct kymo_region_shape kymo_shape_for(const struct kymo_config *settings, uint32_t rings,
                                        const struct kymo_region_view *previous)
{
    struct kymo_region_shape shape = shape_tables(settings, rings, previous);
    /* Larger tables that the caller asked for come on top of the budget, not out of the rings. */
    struct kymo_region_shape usual = shape_tables(&(struct kymo_config){0}, rings, NULL);

    while (kymo_region_size(&usual) > REGION_BUDGET)
        usual.ring_items /= 2;
    if (settings->ring_items == 0)
        shape.ring_items = usual.ring_items;
    return shape;
}
