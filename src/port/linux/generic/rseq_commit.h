/* For architectures where kymo has no restartable sequences: no thread ever has an id. */
#ifndef KYMO_PORT_RSEQ_COMMIT_H
#define KYMO_PORT_RSEQ_COMMIT_H

#include "core/port.h"

#define KYMO_HAS_RSEQ_COMMIT 0

static inline uint32_t kymo_rseq_id(const struct kymo_port_state *port)
{
    (void)port;
    return UINT32_MAX;
}

#define kymo_has_rseq(port) ((void)(port), false)
#define kymo_rseq_commit_one(port, claim, slot, word, data)                                        \
    ((void)(port), (void)(claim), (void)(slot), (void)(word), (void)(data), false)
#define kymo_rseq_commit_few(port, claim, slot, items, count)                                      \
    ((void)(port), (void)(claim), (void)(slot), (void)(items), (void)(count), false)
#define kymo_rseq_commit(port, claim, mask, items, count, mark, head)                              \
    ((void)(port), (void)(claim), (void)(mask), (void)(items), (void)(count), (void)(mark),        \
     (void)(head), false)

#endif
