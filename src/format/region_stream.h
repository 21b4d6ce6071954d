/* Turns a region into a stream, piece by piece. A live region's never ends; a frozen one's does. */
#ifndef KYMO_FORMAT_REGION_STREAM_H
#define KYMO_FORMAT_REGION_STREAM_H

#include "format/region_view.h"
#include "format/stream_writer.h"

struct kymo_ring_cursor {
    uint64_t next;
    /* Passed over, and not yet reported in the stream. */
    uint64_t missed;
    /* The item at which it stops, whatever is written meanwhile. */
    uint64_t end;
};

/* Each fiber group has a note, and so have the stack pool and the fatal class. */
enum {
    KYMO_POOL_PART = KYMO_GROUP_ENTRIES,
    KYMO_FATAL_PART,
    KYMO_FIBER_PARTS
};

struct kymo_cursor {
    struct kymo_stream_writer writer;
    uint64_t missed;
    /* Which recording the cursor belongs to. Only its owner uses it. */
    uint32_t generation;
    bool frozen;
    bool header_sent;
    bool identity_sent;
    bool names_sent;
    /* When firmware last began its names, and how long it waits to repeat them, or 0 until known.
     */
    uint32_t names_began;
    uint32_t names_interval;
    uint32_t catalog_sent;
    uint32_t threads_sent;
    uint32_t totals_sent;
    uint32_t rows_sent;
    /* For a live region: its owner sets `now` before each call, to date the runs that are open. */
    struct kymo_anchor now;
    /* For firmware's dump: see kymo_catch_up. */
    uint32_t activity;
    uint64_t status_due;
    uint64_t passes_due;
    uint64_t passes_sent;
    uint64_t fibers_due;
    /* Where a status that did not fit goes on. */
    uint32_t passes_left;
    uint32_t next_open_run;
    uint32_t next_fiber_part;
    bool owes_status;
    bool had_nothing;
    struct kymo_holdup_summary summaries_sent[KYMO_HOLDUP_KINDS];
    uint32_t shortfalls_sent[KYMO_SHORTFALL_KINDS];
    uint32_t ring_count;
    uint32_t next_ring;
    /*
     * After the rings, a check of each of the fiber runtime's notes as it was sent, and then the
     * version at which each long pass and wait was.
     */
    struct kymo_ring_cursor rings[];
};

/* Firmware's cursors are all live, as it dumps with static_stream.h. */
KYMO_FOLDED bool kymo_cursor_ends(const struct kymo_cursor *cursor)
{
    return !KYMO_ON_FIRMWARE && cursor->frozen;
}

static inline uint32_t kymo_cursor_checks(const struct kymo_region_shape *shape)
{
    return shape->snapshots * KYMO_FIBER_PARTS;
}

static inline uint32_t kymo_cursor_versions(const struct kymo_region_shape *shape)
{
    return shape->holdups[KYMO_LONG_PASSES] + shape->holdups[KYMO_LONG_WAITS];
}

#define KYMO_CURSOR_SIZE_MAX                                                                       \
    (sizeof(struct kymo_cursor) + KYMO_RINGS_MAX * sizeof(struct kymo_ring_cursor) +               \
     sizeof(uint32_t) * KYMO_FIBER_PARTS + 2 * sizeof(uint16_t) * KYMO_HOLDUPS_MAX)

size_t kymo_region_cursor_size(const struct kymo_region_view *view);
void kymo_region_cursor_init(const struct kymo_region_view *view, struct kymo_cursor *cursor);

/*
 * Makes a new cursor give a stream that ends, with totals, even of a live region. It passes over
 * all but the latest `most_items` of each ring.
 */
void kymo_region_cursor_bound(const struct kymo_region_view *view, struct kymo_cursor *cursor,
                              uint64_t most_items);

/*
 * Writes the next part of the stream, up to a sync record, and returns its size. That is 0 when
 * there is nothing more, and -1 when the next piece does not fit.
 */
ptrdiff_t kymo_region_stream(const struct kymo_region_view *view, struct kymo_cursor *cursor,
                             void *buffer, size_t size);

/* The parts of kymo_region_stream. Each returns false if it has more than the buffer holds. */
bool kymo_stream_names(const struct kymo_region_view *view, struct kymo_cursor *cursor);
bool kymo_stream_rings(const struct kymo_region_view *view, struct kymo_cursor *cursor);
bool kymo_stream_task_tables(const struct kymo_region_view *view, struct kymo_cursor *cursor,
                             uint64_t now);
bool kymo_stream_totals(const struct kymo_region_view *view, struct kymo_cursor *cursor);

/* Parts of kymo_stream_names, which firmware's dump shares. The header needs room reserved. */
void kymo_stream_header(const struct kymo_region_view *view, struct kymo_cursor *cursor);
bool kymo_stream_catalog(const struct kymo_region_view *view, struct kymo_cursor *cursor);

/* For a live region: what no event tells, as far as it is new. */
bool kymo_stream_status(const struct kymo_region_view *view, struct kymo_cursor *cursor);

#endif
