/* Collects the decoded bytes of a stream in a spill file. */
#ifndef KYMO_HOST_SPOOL_H
#define KYMO_HOST_SPOOL_H

#include "host/base/diagnostics.h"

struct spool {
    int descriptor;
    /* Including what is still in the buffer. */
    uint64_t size;
    size_t buffered;
    struct diagnostics *diagnostics;
    uint8_t buffer[64 << 10];
};

/* NULL on failure. Every failure here leaves an error in `diagnostics`. */
struct spool *spool_open(struct diagnostics *diagnostics);
bool spool_write(struct spool *spool, const void *bytes, size_t size);
bool spool_flush(struct spool *spool);

/* Forgets what was written. */
void spool_rewind(struct spool *spool);

#endif
