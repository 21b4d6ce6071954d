/* The memory of a core file's process. */
#include "host/region/core_file.h"
#include "host/util/files.h"

#include <stdlib.h>

size_t core_read_memory(const struct core_file *core, uint64_t address, void *out, size_t size)
{
    size_t done = 0;

    /* They come by rising address, so one pass also goes on from one into the next. */
    for (size_t i = 0; i < core->segments.count && done < size; i++) {
        const struct core_segment *segment = &core->segments.items[i];
        uint64_t within = address + done - segment->address;

        if (within >= segment->size)
            continue;

        size_t part =
            segment->size - within < size - done ? (size_t)(segment->size - within) : size - done;

        if (read_at(core->file.descriptor, (uint8_t *)out + done, part, segment->offset + within) !=
            (ssize_t)part)
            break;
        done += part;
    }
    return done;
}

static int compare_to_range(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct address_range *range = item;

    return (address >= range->end) - (address < range->start);
}

static const struct address_range *range_at(const range_list *ranges, uint64_t address)
{
    if (ranges->count == 0)
        return NULL;
    return bsearch(&address, ranges->items, ranges->count, sizeof *ranges->items, compare_to_range);
}

bool core_may_be_code(const struct core_file *core, uint64_t address)
{
    const struct address_range *mapping = range_at(&core->mappings, address);

    return mapping != NULL ? mapping->is_executable : range_at(&core->files, address) != NULL;
}
