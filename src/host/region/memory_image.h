/*
 * Finds a region in a memory image or a core file, and reads it.
 *
 * - A region that is cut short: Its whole totals and events, and status 3. Status 1 if it ends
 *   before the tasks' totals begin, or is under 1/64 of a region over 32 MiB.
 * - A core that is cut short: Status 3 if a region is left or named, and else 1.
 * - A region of another version or the other byte order: Status 1. A stream or a dump is read in
 *   either order.
 * - A region from before kymo_start or after kymo_stop: Status 1, as it holds only names.
 * - An executable or a library: Status 1. Give it to -e.
 */
#ifndef KYMO_HOST_REGION_MEMORY_IMAGE_H
#define KYMO_HOST_REGION_MEMORY_IMAGE_H

#include "format/note.h"
#include "host/region/fault_stack.h"
#include "host/util/files.h"

/* Later kinds are preferred. */
enum region_kind {
    REGION_NONE,
    /* It has another version or byte order, or a damaged header. */
    REGION_UNREADABLE,
    /* It holds only names, or is a copy that was never finished. */
    REGION_UNSTARTED,
    /* The copy that a kymo_save was writing out. This kind and the later ones can be read. */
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
    /* The body agrees with the header, so this is not a stale header in reused memory. */
    bool is_consistent;
    /* Its program may have run while it was copied, and nothing else says how far. */
    bool may_be_torn;
    /* The number of other regions that rank the same, but started earlier. */
    uint64_t others;
    struct kymo_region_header header;
};

/* Returns the best region at any offset. Those of `pid` are preferred, unless it is zero. */
struct found_region search_for_region(struct blob memory, uint64_t pid,
                                      struct diagnostics *diagnostics);

static inline bool is_whole_region(const struct found_region *found)
{
    return found->kind >= REGION_SAVED && found->size == found->header.size;
}

/*
 * Makes a frozen copy of the region, or fails with the reason. A region that was not frozen gets
 * `ending`, and the date of its last sign of life. The caller frees `frozen->header`.
 */
bool freeze_found_region(struct blob memory, const struct found_region *found,
                         enum kymo_ending ending, struct kymo_region_view *frozen,
                         struct diagnostics *diagnostics);

/* Adds notes of the stack of firmware's fault, which the same memory holds. */
void note_stack_in_image(struct blob memory, const struct found_region *found,
                         const struct kymo_region_view *frozen,
                         const struct firmware_layout *layout, struct note_list *notes);

/*
 * Returns the stream of such a copy, with an unknown ending and with `notes`, which it frees. Close
 * the blob even on an error.
 */
struct blob read_image(struct blob memory, const struct found_region *found,
                       const struct firmware_layout *layout, struct note_list *notes,
                       struct diagnostics *diagnostics);

#endif
