/* Keeps what a backtrace needs of the stack on which firmware had a fault. */
#ifndef KYMO_HOST_REGION_FAULT_STACK_H
#define KYMO_HOST_REGION_FAULT_STACK_H

#include "format/region_view.h"
#include "host/region/note_list.h"

/* What the file of -e says of the target's memory. It is all zeros without one. */
struct firmware_layout {
    uint64_t region_address;
    uint64_t region_size;
    uint64_t code_start;
    uint64_t code_end;
};

/* The variable may end in padding, which the region's own size leaves out. */
static inline bool has_region_size(const struct firmware_layout *layout, uint64_t size)
{
    return size <= layout->region_size && layout->region_size - size < 128;
}

/* Returns false if the target has no such memory. */
typedef bool target_reader(void *context, uint64_t address, void *bytes, size_t size);

/* Adds notes for the first fault in the rings, if there is one and its stack can be read. */
void note_fault_stack(const struct kymo_region_view *view, const struct firmware_layout *layout,
                      target_reader *read, void *context, struct note_list *notes);

#endif
