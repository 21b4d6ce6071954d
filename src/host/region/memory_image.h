/* A region that was found in a memory image or a core file, where nothing changes any more. */
#ifndef KYMO_HOST_REGION_MEMORY_IMAGE_H
#define KYMO_HOST_REGION_MEMORY_IMAGE_H

#include "format/note.h"
#include "format/region_view.h"
#include "host/region/region_search.h"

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
