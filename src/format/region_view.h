/* Laying a region out, and finding its parts again without trusting it. */
#ifndef KYMO_FORMAT_REGION_VIEW_H
#define KYMO_FORMAT_REGION_VIEW_H

#include "format/fiber_figures.h"
#include "format/region.h"
#include "format/target.h"

#include <stdbool.h>
#include <stddef.h>

/* How many of each thing a region has room for. */
struct kymo_region_shape {
    uint32_t word_size;
    uint32_t rings;
    uint32_t ring_items;
    uint32_t catalog_bytes;
    uint32_t threads;
    uint32_t executors;
    uint32_t cells;
    uint32_t histograms;
    uint32_t holdups[KYMO_HOLDUP_KINDS];
    uint32_t snapshots;
    uint32_t crash_bytes;
    uint16_t rows[KYMO_TASK_TABLES];
    /* Shapes are compared as bytes, so there is no padding. */
    uint16_t unused;
};

/* Checked pointers into a region. It is private to its user, so the region cannot change it. */
struct kymo_region_view {
    struct kymo_region_shape shape;
    size_t size;
    struct kymo_region_header *header;
    struct kymo_ring *rings;
    uint8_t *catalog;
    struct kymo_thread_entry *threads;
    struct kymo_executor_entry *executors;
    struct kymo_cell *cells;
    /* NULL if it has none. */
    struct kymo_node_histograms *histograms;
    uint8_t *holdups[KYMO_HOLDUP_KINDS];
    /* These two may be NULL as well. */
    struct kymo_fiber_figures *fibers;
    struct kymo_crash *crash;
    uint32_t *items;
    void *tables[KYMO_TASK_TABLES];
};

/* Firmware has one region, so its readers go by constants and ignore the view that they are given.
 */
#if KYMO_ON_FIRMWARE
static const struct kymo_region_view kymo_static_view = KYMO_STATIC_VIEW;
#define kymo_known(view) ((void)(view), &kymo_static_view)
#else
#define kymo_known(view) (view)
#endif

#define kymo_shape(view) (&kymo_known(view)->shape)

uint64_t kymo_region_size(const struct kymo_region_shape *shape);

/* Writes the header into kymo_region_size zeroed bytes. False if the shape is not valid. */
bool kymo_region_format(struct kymo_region_view *view, void *memory,
                        const struct kymo_region_shape *shape);

/* False unless the memory holds a whole region of this version and byte order. */
bool kymo_region_open(struct kymo_region_view *view, void *memory, size_t size);

/* Of all the tables of tasks, which follow each other. */
static inline size_t kymo_tables_bytes(const struct kymo_region_view *view)
{
    return (size_t)((uint8_t *)view->items - (uint8_t *)view->tables[0]);
}

static inline uint32_t kymo_holdup_size(enum kymo_holdup_kind kind)
{
    return kind == KYMO_LONG_PASSES ? sizeof(struct kymo_long_pass) : sizeof(struct kymo_holdup);
}

#if KYMO_ON_FIRMWARE
#define kymo_holdup_table(view, kind) ((void)(view), kymo_static_holdups(kind))
#define kymo_holdup_room(view, kind) ((void)(view), (void)(kind), (uint32_t)KYMO_LONGEST_SLOTS)
#else
#define kymo_holdup_table(view, kind) ((view)->holdups[kind])
#define kymo_holdup_room(view, kind) ((view)->shape.holdups[kind])
#endif

static inline struct kymo_holdup *kymo_holdup_at(const struct kymo_region_view *view,
                                                 enum kymo_holdup_kind kind, uint32_t index)
{
    return (void *)(kymo_holdup_table(view, kind) + (size_t)index * kymo_holdup_size(kind));
}

static inline uint32_t kymo_crash_room(const struct kymo_region_shape *shape)
{
    return (uint32_t)((shape->crash_bytes - sizeof(struct kymo_crash)) /
                      sizeof(struct kymo_crash_word));
}

/* The 32-bit words in an item. */
KYMO_FOLDED uint32_t kymo_item_words(const struct kymo_region_shape *shape)
{
    return 1 + kymo_word_size(shape) / 4;
}

KYMO_FOLDED uint32_t *kymo_ring_items(const struct kymo_region_view *view, uint32_t ring)
{
    return kymo_known(view)->items +
           (size_t)ring * kymo_shape(view)->ring_items * kymo_item_words(kymo_shape(view));
}

/* Where the item of this number is, or was before the ring came round. */
KYMO_FOLDED uint32_t *kymo_ring_item(const struct kymo_region_view *view, uint32_t ring,
                                     uint64_t number)
{
    size_t slot = (size_t)(number & (kymo_shape(view)->ring_items - 1));

    return kymo_ring_items(view, ring) + slot * kymo_item_words(kymo_shape(view));
}

#endif
