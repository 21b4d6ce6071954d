/* Writes the stream of a frozen copy of a region, in memory. */
#ifndef KYMO_HOST_REGION_FROZEN_STREAM_H
#define KYMO_HOST_REGION_FROZEN_STREAM_H

#include "format/region_read.h"
#include "host/region/note_list.h"
#include "host/util/files.h"

/* Writes the header and the names. */
struct frozen_stream *frozen_stream_begin(const struct kymo_region_view *frozen,
                                          struct diagnostics *diagnostics);

/* Writes older events from a view of the same shape. Add the oldest view first. */
void frozen_stream_add_events(struct frozen_stream *stream, const struct kymo_region_view *earlier);

/* Writes the rings, `notes` (or NULL) and the totals. Close the blob even on an error. */
struct blob frozen_stream_end(struct frozen_stream *stream, const struct note_list *notes);

#endif
