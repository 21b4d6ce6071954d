#include "format/region_view.h"

#define SECTION_ALIGNMENT 128u
#define BIG_ENDIAN_TARGET (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

static bool is_power_of_two(uint32_t value)
{
    return value != 0 && (value & (value - 1)) == 0;
}

static bool is_valid(const struct kymo_region_shape *shape)
{
    for (unsigned kind = 0; kind < KYMO_HOLDUP_KINDS; kind++) {
        if (shape->holdups[kind] > KYMO_HOLDUPS_MAX)
            return false;
    }
    return (shape->word_size == 4 || shape->word_size == 8) && shape->rings <= KYMO_RINGS_MAX &&
           is_power_of_two(shape->ring_items) && shape->ring_items >= KYMO_RING_ITEMS_MIN &&
           shape->ring_items <= KYMO_RING_ITEMS_MAX && is_power_of_two(shape->threads) &&
           shape->snapshots <= 1 && shape->executors <= shape->cells && shape->cells < UINT16_MAX &&
           (shape->histograms == 0 || shape->histograms == shape->cells) &&
           (shape->crash_bytes == 0 || shape->crash_bytes >= sizeof(struct kymo_crash));
}

static uint64_t aligned(uint64_t size)
{
    return (size + SECTION_ALIGNMENT - 1) & ~(uint64_t)(SECTION_ALIGNMENT - 1);
}

/* The size of the tables of tasks that come before `end`. */
static uint32_t size_of_tables(const struct kymo_region_shape *shape, enum kymo_task_table end)
{
    uint32_t size = 0;

    for (unsigned table = 0; table < end; table++)
        size += shape->rows[table] * kymo_row_size(table);
    return size;
}

/* Fills in `sections` and returns the size of the region. */
static uint64_t lay_out(const struct kymo_region_shape *shape, struct kymo_section *sections)
{
    uint32_t parts[KYMO_SECTION_COUNT][2] = {
        [KYMO_SECTION_RINGS] = {shape->rings, sizeof(struct kymo_ring)},
        [KYMO_SECTION_CATALOG] = {shape->catalog_bytes, 1},
        [KYMO_SECTION_THREADS] = {shape->threads, sizeof(struct kymo_thread_entry)},
        [KYMO_SECTION_EXECUTORS] = {shape->executors, sizeof(struct kymo_executor_entry)},
        [KYMO_SECTION_CELLS] = {shape->cells, sizeof(struct kymo_cell)},
        [KYMO_SECTION_HISTOGRAMS] = {shape->histograms, sizeof(struct kymo_node_histograms)},
        [KYMO_SECTION_SNAPSHOTS] = {shape->snapshots, sizeof(struct kymo_fiber_figures)},
        [KYMO_SECTION_CRASH] = {1, shape->crash_bytes},
        [KYMO_SECTION_ITEMS] = {shape->rings, shape->ring_items * kymo_item_words(shape) * 4},
    };
    uint64_t size = sizeof(struct kymo_region_header);

    for (unsigned kind = 0; kind < KYMO_HOLDUP_KINDS; kind++) {
        parts[KYMO_SECTION_HOLDUPS + kind][0] = shape->holdups[kind];
        parts[KYMO_SECTION_HOLDUPS + kind][1] = kymo_holdup_size(kind);
    }
    for (unsigned id = 0; id < KYMO_SECTION_COUNT; id++) {
        size = aligned(size) +
               (id == KYMO_SECTION_ITEMS ? size_of_tables(shape, KYMO_TASK_TABLES) : 0);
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
    __builtin_memcpy(header->tasks.rows, shape->rows, sizeof shape->rows);
    header->size = lay_out(shape, header->sections);
    return kymo_region_open(view, memory, (size_t)header->size);
}

static struct kymo_region_shape shape_of(const struct kymo_region_header *header)
{
    const struct kymo_section *sections = header->sections;
    struct kymo_region_shape shape = {
        .word_size = header->word_size,
        .rings = sections[KYMO_SECTION_RINGS].count,
        .ring_items = header->ring_items,
        .catalog_bytes = sections[KYMO_SECTION_CATALOG].count,
        .threads = sections[KYMO_SECTION_THREADS].count,
        .executors = sections[KYMO_SECTION_EXECUTORS].count,
        .cells = sections[KYMO_SECTION_CELLS].count,
        .histograms = sections[KYMO_SECTION_HISTOGRAMS].count,
        .snapshots = sections[KYMO_SECTION_SNAPSHOTS].count,
        .crash_bytes = sections[KYMO_SECTION_CRASH].stride,
    };

    for (unsigned kind = 0; kind < KYMO_HOLDUP_KINDS; kind++)
        shape.holdups[kind] = sections[KYMO_SECTION_HOLDUPS + kind].count;
    __builtin_memcpy(shape.rows, header->tasks.rows, sizeof shape.rows);
    return shape;
}

bool kymo_region_open(struct kymo_region_view *view, void *memory, size_t size)
{
    struct kymo_region_header *header = memory;
    struct kymo_section sections[KYMO_SECTION_COUNT];
    void *parts[KYMO_SECTION_COUNT];

    if (size < sizeof *header || header->magic != KYMO_REGION_MAGIC ||
        !kymo_is_known_version(header->version) || header->big_endian != BIG_ENDIAN_TARGET ||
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
        .executors = parts[KYMO_SECTION_EXECUTORS],
        .cells = parts[KYMO_SECTION_CELLS],
        .histograms = shape.histograms != 0 ? parts[KYMO_SECTION_HISTOGRAMS] : NULL,
        .fibers = shape.snapshots != 0 ? parts[KYMO_SECTION_SNAPSHOTS] : NULL,
        .crash = shape.crash_bytes != 0 ? parts[KYMO_SECTION_CRASH] : NULL,
        .items = parts[KYMO_SECTION_ITEMS],
    };
    for (unsigned kind = 0; kind < KYMO_HOLDUP_KINDS; kind++)
        view->holdups[kind] = parts[KYMO_SECTION_HOLDUPS + kind];
    for (unsigned table = 0; table < KYMO_TASK_TABLES; table++)
        view->tables[table] = (uint8_t *)view->items - size_of_tables(&shape, KYMO_TASK_TABLES) +
                              size_of_tables(&shape, table);
    return true;
}
