/* Reading the fiber runtime's figures from a region, and putting them into a stream. */
#ifndef KYMO_FORMAT_FIBER_READ_H
#define KYMO_FORMAT_FIBER_READ_H

#include "format/region_stream.h"

/* Ask this first, so that a program with no fibers never has the section's pages touched. */
static inline bool kymo_has_fibers(const struct kymo_region_view *view)
{
    /* The runtime is for 64 bits, so a linker can drop its readers from smaller targets. */
    return !KYMO_ON_FIRMWARE && sizeof(void *) == 8 && view->fibers != NULL &&
           /* Partner: kymo_call_fiber_publisher. */
           kymo_load_acquire(&view->header->has_fibers) != 0;
}

/* Never waits for the writer. False if that got in the way of every try. */
bool kymo_read_gauges(const struct kymo_group_entry *entry, struct kymo_group_gauges *gauges);

/* Call it before the copy is dated, so that no moment in it is later. */
void kymo_freeze_fibers(const struct kymo_region_view *live, struct kymo_region_view *frozen);

/* The latest moment at which the figures prove the program alive, in nanoseconds of uptime. */
uint64_t kymo_last_fiber_moment(const struct kymo_region_view *view);

/*
 * Puts the note of one part, if it has any. Unless `sent` is NULL, it remembers there what was put,
 * and leaves out a repeat. False if it does not fit.
 */
bool kymo_put_fiber_part(struct kymo_stream_writer *writer, const struct kymo_region_view *view,
                         uint32_t part, uint64_t uptime, uint32_t *sent);

#endif
