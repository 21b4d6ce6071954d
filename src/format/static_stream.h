/*
 * Firmware's region as a stream that ends, in one go. With no buffer to fill and no place to resume
 * from, it takes a third of the code of region_stream.h, which a program then needs only to fetch.
 */
#ifndef KYMO_FORMAT_STATIC_STREAM_H
#define KYMO_FORMAT_STATIC_STREAM_H

#include "format/region_stream.h"

/* `now` is the counter to which open runs are taken. The region may hold anything. */
void kymo_stream_static_region(kymo_byte_sink *sink, void *context, uint64_t now);

/*
 * Moves the cursor's moment to the present if the firmware has gone on under a slow dump. After a
 * fault or a reset it has not, and the dump's own time must lengthen no run.
 */
void kymo_catch_up(struct kymo_cursor *cursor);

#endif
