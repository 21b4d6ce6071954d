/* The stream of an instance, where not every event was kept. */
#ifndef KYMO_HOST_FLIGHT_STREAM_H
#define KYMO_HOST_FLIGHT_STREAM_H

#include "host/run/instance.h"

/* Each has all totals and notes. */
enum stream_detail {
    /* The events before its worst stalls, and those in its rings. */
    STREAM_WHOLE,
    /* Less of both. */
    STREAM_SUMMARY,
    /* Only its last few events. */
    STREAM_BRIEF
};

/* For an instance that has ended, or as it is now. `more` may be NULL. Close the blob either way.
 */
struct blob write_flight_stream(const struct instance *instance, enum stream_detail detail,
                                const struct note_list *more, struct diagnostics *diagnostics);

#endif
