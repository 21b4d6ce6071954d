/* A recording for each process that a source holds. */
#ifndef KYMO_HOST_RECORDING_SET_H
#define KYMO_HOST_RECORDING_SET_H

#include "host/decode/recording.h"

struct recording_set {
    /* In order of start. There is at least one. */
    LIST(struct recording *) list;
    /* The source has contents, and the recordings borrow the rest of this. */
    bool is_joined;
    struct source source;
    part_list parts;
    struct extent_spill spill;
};

/* Takes over `source`. NULL, with an error, if it has nothing to show. */
struct recording_set *recording_set_open(struct source *source, struct diagnostics *diagnostics);
void recording_set_close(struct recording_set *set);

#endif
