/*
 * The recording of an instance without --all-events: what its rings hold, and the events before its
 * worst stalls, which are copied out before they are overwritten.
 */
#ifndef KYMO_HOST_RUN_FLIGHT_RECORDING_H
#define KYMO_HOST_RUN_FLIGHT_RECORDING_H

#include "format/region_read.h"
#include "host/region/note_list.h"
#include "host/util/files.h"

struct instance;

/* Starts as zeros. */
struct stall_events {
    /* One for each stall, in order of start. */
    LIST(struct excerpt) list;
};

/* Copies the events before a run that may become a stall. A repeat only updates its length. */
void keep_stall_events(struct stall_events *excerpts, const struct kymo_region_view *live,
                       uint64_t start_ns, uint64_t length_ns);
void stall_events_free(struct stall_events *excerpts);

/* How many events go into a stream. The totals and notes are always complete. */
enum stream_detail {
    STREAM_WHOLE,
    STREAM_SUMMARY,
    STREAM_BRIEF
};

/* The instance may be live or ended, and `more` may be NULL. Close the blob even on an error. */
struct blob write_flight_stream(const struct instance *instance, enum stream_detail detail,
                                const struct note_list *more, struct diagnostics *diagnostics);

#endif
