/* A process's slices and events, as marks on its tracks. */
#ifndef KYMO_HOST_PERFETTO_SLICES_H
#define KYMO_HOST_PERFETTO_SLICES_H

#include "host/export/perfetto/tracks.h"

/* Adds to `runs` how many it wrote. False on an error. */
bool write_slices(struct tracks *tracks, uint64_t *runs);

#endif
