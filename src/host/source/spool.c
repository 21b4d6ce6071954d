#include "host/source/spool.h"

#include "host/base/files.h"

#include <string.h>

struct spool *spool_open(struct diagnostics *diagnostics)
{
    int descriptor = open_spill_file(diagnostics);

    if (descriptor < 0)
        return NULL;

    struct spool *spool = allocate(1, sizeof *spool);

    spool->descriptor = descriptor;
    spool->diagnostics = diagnostics;
    return spool;
}

bool spool_flush(struct spool *spool)
{
    size_t size = spool->buffered;

    spool->buffered = 0;
    return write_spill(spool->descriptor, spool->buffer, size, spool->size - size,
                       spool->diagnostics);
}

bool spool_write(struct spool *spool, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        size_t room = sizeof spool->buffer - spool->buffered;
        size_t part = size - done < room ? size - done : room;

        memcpy(spool->buffer + spool->buffered, (const uint8_t *)bytes + done, part);
        spool->buffered += part;
        spool->size += part;
        done += part;
        if (part == room && !spool_flush(spool))
            return false;
    }
    return true;
}

void spool_rewind(struct spool *spool)
{
    spool->size = 0;
    spool->buffered = 0;
}
