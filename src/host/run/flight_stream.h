/* The stream of an image that has ended, where not every event was kept. */
#ifndef KYMO_HOST_FLIGHT_STREAM_H
#define KYMO_HOST_FLIGHT_STREAM_H

#include "host/run/image.h"

/*
 * Its totals and notes, and the events before its worst stalls and in its final rings. A `brief`
 * one has only its last few events. Close the blob either way.
 */
struct blob write_flight_stream(const struct image *image, bool is_brief);

#endif
