/* The events that came before a process's worst stalls, kept from being overwritten. */
#ifndef KYMO_HOST_EXCERPTS_H
#define KYMO_HOST_EXCERPTS_H

#include "format/region_read.h"
#include "host/util/memory.h"

#define EXCERPTS_KEPT 32u

struct ring_excerpt {
    /* The numbers of its first item, and of the one after its last. */
    uint64_t first;
    uint64_t end;
    uint32_t *items;
};

struct excerpt {
    uint64_t start_ns;
    /* Of the stall, as far as it is known. */
    uint64_t length_ns;
    uint32_t ring_count;
    struct ring_excerpt *rings;
};

/* It starts as zeros. */
struct excerpts {
    /* By rising start. */
    LIST(struct excerpt) list;
};

/* For a run that is, or may become, a stall. Telling of the same one again only lengthens it. */
void keep_excerpt(struct excerpts *excerpts, const struct kymo_region_view *live, uint64_t start_ns,
                  uint64_t length_ns);

/*
 * Puts the part of an excerpt that `frozen` lacks into `scratch`, a view of the same shape, as if
 * that had been frozen just then.
 */
void lay_out_excerpt(const struct excerpt *excerpt, const struct kymo_region_view *frozen,
                     const struct kymo_region_view *scratch);

void excerpts_free(struct excerpts *excerpts);

#endif
