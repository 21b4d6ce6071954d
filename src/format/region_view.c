#include "format/region_view.h"

#define SECTION_ALIGNMENT 128u
#define BIG_ENDIAN_TARGET (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

static bool is_power_of_two(uint32_t value)
{
    return value != 0 && (value & (value - 1)) == 0;
}

static bool is_valid(const struct kymo_region_shape *shape)
{
    return (shape->word_size == 4 || shape->word_size == 8) && shape->rings <= KYMO_RINGS_MAX &&
           is_power_of_two(shape->ring_items) && shape->ring_items >= KYMO_RING_ITEMS_MIN &&
           shape->ring_items <= KYMO_RING_ITEMS_MAX && is_power_of_two(shape->task_slots) &&
           is_power_of_two(shape->threads) && shape->nodes >= KYMO_BUILT_IN_NODES &&
           shape->nodes <= UINT16_MAX && shape->executors <= shape->cells &&
           shape->cells < UINT16_MAX;
}

/* Fills in `sections` and returns the size of the region. */
static uint64_t lay_out(const struct kymo_region_shape *shape, struct kymo_section *sections)
{
    const uint32_t parts[KYMO_SECTION_COUNT][2] = {
        [KYMO_SECTION_RINGS] = {shape->rings, sizeof(struct kymo_ring)},
        [KYMO_SECTION_CATALOG] = {shape->catalog_bytes, 1},
        [KYMO_SECTION_THREADS] = {shape->threads, sizeof(struct kymo_thread_entry)},
        [KYMO_SECTION_NODES] = {shape->nodes, sizeof(struct kymo_node_entry)},
        [KYMO_SECTION_TASKS] = {shape->task_slots, sizeof(struct kymo_task_slot)},
        [KYMO_SECTION_EXECUTORS] = {shape->executors, sizeof(struct kymo_executor_entry)},
        [KYMO_SECTION_CELL_INDEX] = {shape->executors, shape->nodes * 2},
        [KYMO_SECTION_CELLS] = {shape->cells, sizeof(struct kymo_cell)},
        [KYMO_SECTION_HISTOGRAMS] = {shape->histograms, sizeof(struct kymo_histograms)},
        [KYMO_SECTION_LONG_RUNS] = {shape->long_runs, sizeof(struct kymo_long_run)},
        [KYMO_SECTION_SNAPSHOTS] = {shape->snapshots, sizeof(struct kymo_snapshot_entry)},
        [KYMO_SECTION_CRASH] = {1, shape->crash_bytes},
        [KYMO_SECTION_ITEMS] = {shape->rings, shape->ring_items * kymo_item_words(shape) * 4},
    };
    uint64_t size = sizeof(struct kymo_region_header);

    for (unsigned id = 0; id < KYMO_SECTION_COUNT; id++) {
        size = (size + SECTION_ALIGNMENT - 1) & ~(uint64_t)(SECTION_ALIGNMENT - 1);
        sections[id] = (struct kymo_section){size, parts[id][0], parts[id][1]};
        size += (uint64_t)parts[id][0] * parts[id][1];
    }
    return size;
}

uint64_t kymo_region_size(const struct kymo_region_shape *shape)
{
    struct kymo_section sections[KYMO_SECTION_COUNT];

    return lay_out(shape, sections);
}

bool kymo_region_format(struct kymo_region_view *view, void *memory,
                        const struct kymo_region_shape *shape)
{
    struct kymo_region_header *header = memory;

    header->magic = KYMO_REGION_MAGIC;
    header->version = KYMO_REGION_VERSION;
    header->word_size = (uint8_t)shape->word_size;
    header->big_endian = BIG_ENDIAN_TARGET;
    header->section_count = KYMO_SECTION_COUNT;
    header->ring_items = shape->ring_items;
    header->size = lay_out(shape, header->sections);
    return kymo_region_open(view, memory, (size_t)header->size);
}

static struct kymo_region_shape shape_of(const struct kymo_region_header *header)
{
    const struct kymo_section *sections = header->sections;

    return (struct kymo_region_shape){
        .word_size = header->word_size,
        .rings = sections[KYMO_SECTION_RINGS].count,
        .ring_items = header->ring_items,
        .catalog_bytes = sections[KYMO_SECTION_CATALOG].count,
        .threads = sections[KYMO_SECTION_THREADS].count,
        .nodes = sections[KYMO_SECTION_NODES].count,
        .task_slots = sections[KYMO_SECTION_TASKS].count,
        .executors = sections[KYMO_SECTION_EXECUTORS].count,
        .cells = sections[KYMO_SECTION_CELLS].count,
        .histograms = sections[KYMO_SECTION_HISTOGRAMS].count,
        .long_runs = sections[KYMO_SECTION_LONG_RUNS].count,
        .snapshots = sections[KYMO_SECTION_SNAPSHOTS].count,
        .crash_bytes = sections[KYMO_SECTION_CRASH].stride,
    };
}

bool kymo_region_open(struct kymo_region_view *view, void *memory, size_t size)
{
    struct kymo_region_header *header = memory;
    struct kymo_section sections[KYMO_SECTION_COUNT];
    void *parts[KYMO_SECTION_COUNT];

    if (size < sizeof *header || header->magic != KYMO_REGION_MAGIC ||
        header->version != KYMO_REGION_VERSION || header->big_endian != BIG_ENDIAN_TARGET ||
        header->section_count != KYMO_SECTION_COUNT)
        return false;

    /* The offsets are worked out afresh from the counts; the stored ones only have to agree. */
    struct kymo_region_shape shape = shape_of(header);
    uint64_t needed = lay_out(&shape, sections);

    if (!is_valid(&shape) || needed > size || needed != header->size)
        return false;
    for (unsigned id = 0; id < KYMO_SECTION_COUNT; id++) {
        if (sections[id].offset != header->sections[id].offset ||
            sections[id].count != header->sections[id].count ||
            sections[id].stride != header->sections[id].stride)
            return false;
        parts[id] = (uint8_t *)memory + sections[id].offset;
    }
    *view = (struct kymo_region_view){
        .shape = shape,
        .size = (size_t)needed,
        .header = header,
        .rings = parts[KYMO_SECTION_RINGS],
        .catalog = parts[KYMO_SECTION_CATALOG],
        .threads = parts[KYMO_SECTION_THREADS],
        .nodes = parts[KYMO_SECTION_NODES],
        .tasks = parts[KYMO_SECTION_TASKS],
        .executors = parts[KYMO_SECTION_EXECUTORS],
        .cell_index = parts[KYMO_SECTION_CELL_INDEX],
        .cells = parts[KYMO_SECTION_CELLS],
        .long_runs = parts[KYMO_SECTION_LONG_RUNS],
        .items = parts[KYMO_SECTION_ITEMS],
    };
    return true;
}
