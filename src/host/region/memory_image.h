/* A region that was found in a memory image or a core file, where nothing changes any more. */
#ifndef KYMO_HOST_REGION_MEMORY_IMAGE_H
#define KYMO_HOST_REGION_MEMORY_IMAGE_H

#include "format/note.h"
#include "format/region_view.h"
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

/*
 * A frozen copy of what was found, or else the reason why it cannot be read. One that is not frozen
 * yet gets `ending`, and the date of its last sign of life. The caller frees `frozen->header`.
 */
bool freeze_found_region(struct blob memory, const struct found_region *found,
                         enum kymo_ending ending, struct kymo_region_view *frozen,
                         struct diagnostics *diagnostics);

/* The stream of that copy, with no known ending. Close the blob either way. */
struct blob read_image(struct blob memory, const struct found_region *found,
                       struct diagnostics *diagnostics);

#endif
