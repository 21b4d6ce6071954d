/* The steps that every reader of a region shares. None writes to it or waits for a writer. */
#ifndef KYMO_FORMAT_REGION_READ_H
#define KYMO_FORMAT_REGION_READ_H

#include "format/note.h"
#include "format/region_view.h"
#include "format/shared_memory.h"

/* Zero if `later` is not, as when two processors' counters differ a little. */
static inline uint64_t kymo_ticks_between(uint64_t earlier, uint64_t later)
{
    return later > earlier ? later - earlier : 0;
}

/* Whether it was made by kymo_region_freeze, for which firmware has no room. */
KYMO_FOLDED bool kymo_is_copy(const struct kymo_region_view *view)
{
    return !KYMO_ON_FIRMWARE && view->header->frozen.uptime != 0;
}

/* How many items the ring has ever held. Partner: the store of the head in kymo_port_commit. */
static inline uint64_t kymo_ring_end(const struct kymo_ring *ring)
{
    uint64_t head = kymo_load_64(&ring->head);

    kymo_fence_acquire();
    return head / 2;
}

/*
 * The oldest item that no writer has touched. Call it after copying items: those from here on were
 * copied whole.
 */
static inline uint64_t kymo_ring_oldest(const struct kymo_region_view *view, uint32_t index)
{
    const struct kymo_ring *ring = &kymo_known(view)->rings[index];
    uint32_t trusted = kymo_shape(view)->ring_items - KYMO_UNTRUSTED_ITEMS;

    /* Orders the caller's loads of items before this load of the head. */
    kymo_fence_acquire();

    uint64_t end = kymo_ring_end(ring);
    uint64_t oldest = end > trusted ? end - trusted : 0;

    return KYMO_ON_FIRMWARE || oldest > ring->oldest ? oldest : ring->oldest;
}

/* A count from the header, held to the room that there is for it. */
static inline uint32_t kymo_bounded_count(const uint32_t *count, uint32_t room)
{
    uint32_t value = kymo_load_acquire(count);

    return value < room ? value : room;
}

/* Copies entry `number` of the log of threads. False if it is not whole, or overwritten. */
static inline bool kymo_read_thread(const struct kymo_region_view *view, uint32_t number,
                                    struct kymo_thread_entry *out)
{
    const struct kymo_thread_entry *entry =
        &kymo_known(view)->threads[number & (kymo_shape(view)->threads - 1)];

    /* Partner: kymo_log_thread. */
    if (kymo_load_acquire(&entry->stamp) != number + 1)
        return false;
    kymo_copy_shared(out, entry, sizeof *out);
    kymo_fence_acquire();
    return kymo_load(&entry->stamp) == number + 1;
}

/* Copies the kymo_holdup_size bytes of a slot. False if it is free, or being written. */
bool kymo_read_holdup(const struct kymo_region_view *view, enum kymo_holdup_kind kind,
                      uint32_t index, struct kymo_holdup *out);

/* An executor at one moment. */
struct kymo_executor_reading {
    struct kymo_executor_state state;
    /* How long the present phase has lasted, and what has been taken out of it besides. */
    uint64_t open_ticks;
    uint64_t open_taken;
    /* Of the phases that have ended. */
    uint64_t overhead_ticks;
};

/* Read the counter `now` first. False if the writer got in the way of every try. */
bool kymo_read_executor(const struct kymo_executor_entry *entry, uint64_t now,
                        struct kymo_executor_reading *reading);

/* Adds the cell to the fillers of a pass, if it had a part in it that is among the largest. */
void kymo_rank_filler(struct kymo_filler fillers[KYMO_FILLERS], const struct kymo_pass *pass,
                      uint32_t node, const struct kymo_run_totals *totals);

/* Goes through an executor's cells: `cell` is NULL for the first, and so is the result at the end.
 */
const struct kymo_cell *kymo_next_cell(const struct kymo_region_view *view, uint32_t executor,
                                       const struct kymo_cell *cell);

struct kymo_freeze_plan {
    /* Dates the copy. */
    struct kymo_anchor (*read_clock)(const struct kymo_freeze_plan *plan);
    enum kymo_ending ending;
    bool leaves_out_events;
    const void *context;
};

/*
 * Copies a live region into `view->size` zeroed bytes, where nothing changes any more. False if the
 * region's header was overwritten.
 */
bool kymo_region_freeze(const struct kymo_region_view *view, void *memory,
                        struct kymo_region_view *frozen, const struct kymo_freeze_plan *plan);

#endif
