/* zlib and gzip, piece by piece. */
#ifndef KYMO_HOST_INPUT_INFLATER_H
#define KYMO_HOST_INPUT_INFLATER_H

#include "host/util/blob.h"

#define ZLIB_CONST
#include <zlib.h>

enum inflation {
    INFLATING,
    INFLATED,
    /* zlib found the data, or its checksum, to be wrong. */
    INFLATION_FAILED
};

struct inflater {
    z_stream stream;
    enum inflation state;
    /* NULL to only check the data. */
    struct blob_writer *out;
};

void inflater_init(struct inflater *inflater, struct blob_writer *out);
void inflater_free(struct inflater *inflater);

/* Returns the number of bytes used, which is all unless the state has changed. */
size_t inflater_feed(struct inflater *inflater, const uint8_t *bytes, size_t size);

/* Whether these bytes would bring the data to its proper end. Changes nothing. */
bool inflater_would_end(struct inflater *inflater, const uint8_t *bytes, size_t size);

/* Whether these bytes can be the start of a compressed record stream. */
bool may_inflate_to_stream(const uint8_t *bytes, size_t size);

bool is_gzip(const uint8_t *bytes, size_t size);

/* Inflates a whole file, and warns of damage unless the user had it cut short. */
struct blob inflate_blob(struct blob packed, bool may_be_cut, struct diagnostics *diagnostics);

#endif
