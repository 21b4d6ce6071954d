/* Finding the region among other bytes: those of a memory image or a core file. */
#ifndef KYMO_HOST_REGION_REGION_SEARCH_H
#define KYMO_HOST_REGION_REGION_SEARCH_H

#include "format/region.h"
#include "host/util/blob.h"

/* By rising worth. */
enum region_kind {
    REGION_NONE,
    /* Of another version or byte order, or with a damaged header. */
    REGION_UNREADABLE,
    /* It holds only names, or is a copy that was never finished. */
    REGION_UNSTARTED,
    /* From here on it can be read. This one is the copy that a kymo_save was writing out. */
    REGION_SAVED,
    REGION_LIVE,
    /* The crash handler's copy. */
    REGION_CRASHED
};

struct found_region {
    enum region_kind kind;
    uint64_t offset;
    /* How much of it the file has. */
    uint64_t size;
    /* What follows the header fits it, so this is no header that was left in reused memory. */
    bool is_sound;
    /* How many others are as good, but for their age. */
    uint64_t rivals;
    struct kymo_region_header header;
};

/* The best one at any offset. Those of `pid` come first, unless that is zero. */
struct found_region search_for_region(struct blob memory, uint64_t pid,
                                      struct diagnostics *diagnostics);

static inline bool is_whole_region(const struct found_region *found)
{
    return found->kind >= REGION_SAVED && found->size == found->header.size;
}

#endif
