/* The steps that every reader of a region shares. None writes to it or waits for a writer. */
#ifndef KYMO_FORMAT_REGION_READ_H
#define KYMO_FORMAT_REGION_READ_H

#include "format/region_view.h"
#include "format/shared_memory.h"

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
    const struct kymo_ring *ring = &view->rings[index];
    uint32_t trusted = view->shape.ring_items - KYMO_UNTRUSTED_ITEMS;

    /* Orders the caller's loads of items before this load of the head. */
    kymo_fence_acquire();

    uint64_t end = kymo_ring_end(ring);
    uint64_t oldest = end > trusted ? end - trusted : 0;

    return oldest > ring->oldest ? oldest : ring->oldest;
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
    const struct kymo_thread_entry *entry = &view->threads[number & (view->shape.threads - 1)];

    /* Partner: kymo_log_thread. */
    if (kymo_load_acquire(&entry->stamp) != number + 1)
        return false;
    kymo_copy_shared(out, entry, sizeof *out);
    kymo_fence_acquire();
    return kymo_load(&entry->stamp) == number + 1;
}

/* What has been taken out of the executor's open run by `now`, with any preemption in progress. */
static inline uint64_t kymo_read_preempted(const struct kymo_executor_entry *entry, uint64_t now)
{
    uint64_t origin = kymo_load_64(&entry->preempted_origin);

    /* Partner: kymo_nest_leave, which adds to the sum before it clears the origin. */
    kymo_fence_acquire();
    return origin != 0 && origin <= now + 1 ? now + 1 - origin
                                            : kymo_load_64(&entry->preempted_ticks);
}

/*
 * Copies a live region into `view->size` zeroed bytes, where nothing changes any more. `read_clock`
 * dates the copy. False if the region's header was overwritten.
 */
bool kymo_region_freeze(const struct kymo_region_view *view, void *memory,
                        struct kymo_region_view *frozen, struct kymo_anchor (*read_clock)(void));

#endif
