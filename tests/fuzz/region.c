/* A process's region file of any shape: freezing it, its stream and the report. */
#include "format/region_view.h"
#include "regions.h"

#include <string.h>

#define REGION_SIZE_MAX (64u << 10)

static struct kymo_region_shape shape_from(const struct kymo_region_header *header)
{
    const struct kymo_section *sections = header->sections;
    struct kymo_region_shape shape = {
        header->word_size,
        sections[KYMO_SECTION_RINGS].count,
        header->ring_items,
        sections[KYMO_SECTION_CATALOG].count,
        sections[KYMO_SECTION_THREADS].count,
        sections[KYMO_SECTION_EXECUTORS].count,
        sections[KYMO_SECTION_CELLS].count,
        sections[KYMO_SECTION_HISTOGRAMS].count,
        .crash_bytes = sections[KYMO_SECTION_CRASH].stride,
    };

    for (unsigned kind = 0; kind < KYMO_HOLDUP_KINDS; kind++)
        shape.holdups[kind] = sections[KYMO_SECTION_HOLDUPS + kind].count;
    for (unsigned table = 0; table < KYMO_TASK_TABLES; table++)
        shape.rows[table] = header->tasks.rows[table];
    return shape;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct kymo_region_header *header = allocate(REGION_SIZE_MAX, 1);
    struct kymo_region_view view;

    size = size < REGION_SIZE_MAX ? size : REGION_SIZE_MAX;
    memcpy(header, bytes, size);

    struct kymo_region_shape shape = shape_from(header);

    /* Laid out anew, or no change to a count would get past the offsets that must agree with it. */
    if (kymo_region_size(&shape) <= REGION_SIZE_MAX && kymo_region_format(&view, header, &shape))
        size = view.size;
    header->process.pid |= 1;
    report_on((const uint8_t *)header, size);
    free(header);
    return 0;
}
