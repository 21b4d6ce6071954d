/* Starting and stopping, in static memory. */
#include "port/firmware/session.h"

#include "core/catalog.h"
#include "core/classes.h"
#include "core/errors.h"
#include "core/ring.h"
#include "core/task_states.h"

#include <kymo/firmware.h>

#ifdef KYMO_REGION_SECTION
__attribute__((section(KYMO_REGION_SECTION)))
#endif
struct kymo_static_region kymo_region;

struct kymo_static_tables kymo_tables;
struct kymo_node_entry kymo_node_entries[KYMO_NODE_SLOTS];

/* Only what changes is here. The rest is in kymo_fixed_recorder. */
static struct kymo_recorder the_recorder;
static uint32_t is_started;

#define PLACE(field) offsetof(struct kymo_static_region, field)
#define SECTION(field, count, type) PLACE(field), count, sizeof(type)

/* Each section's offset, count and stride, in 16 bits each if the region is small. */
static const __typeof__(__builtin_choose_expr(sizeof kymo_region <= UINT16_MAX, (uint16_t)0,
                                              0u)) sections[KYMO_SECTION_COUNT][3] = {
    {SECTION(rings, KYMO_CORES, struct kymo_ring)},
    {SECTION(catalog, KYMO_NAME_BYTES, uint8_t)},
    {SECTION(threads, KYMO_THREAD_SLOTS, struct kymo_thread_entry)},
    {SECTION(executors, KYMO_EXECUTOR_SLOTS, struct kymo_executor_entry)},
    {SECTION(cells, KYMO_CELL_SLOTS, struct kymo_cell)},
    {SECTION(histograms, KYMO_HISTOGRAM_SLOTS, struct kymo_node_histograms)},
    {SECTION(long_runs, KYMO_LONGEST_SLOTS, struct kymo_holdup)},
    {SECTION(long_passes, KYMO_LONGEST_SLOTS, struct kymo_long_pass)},
    {SECTION(long_waits, KYMO_LONGEST_SLOTS, struct kymo_holdup)},
    {SECTION(recent_stalls, KYMO_LONGEST_SLOTS, struct kymo_holdup)},
    {PLACE(histories), 0, 0},
    {PLACE(histories), 1, 0},
    {SECTION(items, KYMO_CORES, kymo_region.items[0])},
};

/* Fills in a header of zeros, except for the low half of the magic. */
static void describe_region(struct kymo_region_header *header)
{
    *kymo_high_half(&header->magic) = KYMO_REGION_MAGIC >> 32;
    header->version = KYMO_REGION_VERSION;
    header->word_size = sizeof(uintptr_t);
    header->big_endian = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__;
    header->section_count = KYMO_SECTION_COUNT;
    *kymo_low_half(&header->size) = PLACE(items) + sizeof kymo_region.items;
    header->ring_items = KYMO_RING_ITEMS;
    header->frequency = KYMO_COUNTER_HZ;
    for (unsigned id = 0; id < KYMO_SECTION_COUNT; id++) {
        *kymo_low_half(&header->sections[id].offset) = sections[id][0];
        header->sections[id].count = sections[id][1];
        header->sections[id].stride = sections[id][2];
    }
    header->sections[KYMO_SECTION_SNAPSHOTS].stride = sizeof(struct kymo_fiber_figures);
    for (unsigned table = 0; KYMO_ENTRY_SLOTS != 0 && table < KYMO_TASK_TABLES; table++)
        header->tasks.rows[table] = kymo_shape(NULL)->rows[table];
    if (KYMO_ENTRY_SLOTS != 0)
        header->tasks.is_lean = KYMO_LEAN;
    __builtin_memcpy(header->process.name, KYMO_PLATFORM, sizeof KYMO_PLATFORM - 1);
    __builtin_memcpy(header->process.platform, KYMO_PLATFORM, sizeof KYMO_PLATFORM - 1);
    __builtin_memcpy(header->process.architecture, KYMO_ARCHITECTURE, sizeof KYMO_ARCHITECTURE - 1);
}

bool kymo_has_own_header(void)
{
    struct kymo_region_header expected = {.magic = KYMO_REGION_MAGIC};

    describe_region(&expected);
    for (size_t i = 0; i < offsetof(struct kymo_region_header, started); i++) {
        if (((const uint8_t *)&expected)[i] != ((const uint8_t *)&kymo_region.header)[i])
            return false;
    }
    return true;
}

bool kymo_is_region_taken(void)
{
    return kymo_registry() != NULL || is_started || the_recorder.generation != 0;
}

/*
 * The magic is cleared first and set last, so a reset at any store leaves a whole recording or
 * none.
 */
static void set_magic(uint32_t low_half)
{
    kymo_fence_release();
    kymo_store(kymo_low_half(&kymo_region.header.magic), low_half);
    kymo_fence_release();
}

/*
 * They are in use from the first name on, and outlast a restart as names do. Interrupts may be
 * masked, so this only marks each row as free.
 */
static void clear_task_tables(void)
{
    struct kymo_task_summary *summary = &kymo_region.header.tasks;

    summary->refusals = summary->heap_bytes = summary->heap_peak = summary->heap_failures = 0;
    for (uint32_t i = 0; i != KYMO_ENTRY_SLOTS; i++)
        kymo_region.entries[i].flags = kymo_region.entries[i].node = 0;
    for (uint32_t i = 0; i != KYMO_HISTORY_SLOTS; i++) {
        struct kymo_task_history *history = &kymo_region.histories[i];

        history->usage.count = history->stack = history->stack_size = 0;
    }
    for (uint32_t i = 0; i != KYMO_LOCK_SLOTS; i++)
        kymo_region.locks[i] = (struct kymo_held_lock){0};
}

struct kymo_recorder *kymo_port_first_recorder(void)
{
    if (kymo_running() == NULL)
        set_magic(0);
    if (KYMO_ENTRY_SLOTS != 0 && kymo_running() == NULL)
        clear_task_tables();
    the_recorder.cells_used = KYMO_EXECUTOR_SLOTS;
    kymo_catalog_init(&the_recorder);
    return &the_recorder;
}

/* Cores are known from the start, so none has to register at its first hook. */
static void log_core(uint32_t core)
{
    struct kymo_context *context = &kymo_tables.contexts[core];
    struct kymo_thread_entry *entry = &kymo_region.threads[core];
    char *digit = context->name + sizeof "core";

    if (context->name[0] == '\0') {
        __builtin_memcpy(context->name, "core ", sizeof "core ");
        if (KYMO_CORES > 10 && core >= 10)
            *digit++ = (char)('0' + core / 10);
        *digit = (char)('0' + (KYMO_CORES > 10 ? core % 10 : core));
    }
    entry->stamp = entry->id = context->thread = core + 1;
    __builtin_memcpy(entry->name, context->name, sizeof entry->name);
    context->generation = the_recorder.generation + 1;
    context->log_number = core;
    if (KYMO_WITH_ACCOUNTING) {
        context->stack = context->unframed = 0;
        __builtin_memset(context->frames, 0, sizeof context->frames);
    }
}

static void fill_header(struct kymo_region_header *header)
{
    struct kymo_registered *registered = &the_recorder.registered;

    header->started.counter = kymo_port_counter();
    header->started.uptime = kymo_port_uptime(header->started.counter);
    header->catalog_size = registered->catalog_size;
    header->executor_count = registered->executors;
    header->thread_count = KYMO_CORES;
    for (unsigned kind = 0; KYMO_WITH_ACCOUNTING && kind < KYMO_HOLDUP_KINDS; kind++)
        header->holdups[kind].floor = (uint32_t)(kymo_fixed(NULL)->long_ticks >> KYMO_FLOOR_SHIFT);
    if (KYMO_WITH_ACCOUNTING)
        kymo_carry_shortfalls(registered, header);
}

static void forget_task_totals(void)
{
    for (uint32_t i = 0; i != KYMO_HISTORY_SLOTS; i++) {
        struct kymo_task_history *history = &kymo_region.histories[i];

        __builtin_memset(history, 0, offsetof(struct kymo_task_history, stack));
        __builtin_memset(history->worst, 0, sizeof history->worst);
    }
    kymo_region.header.tasks.stalls = 0;
    __builtin_memset(kymo_region.interrupts, 0, PLACE(entries) - PLACE(interrupts));
    if (KYMO_LEAN)
        kymo_lean_start();
}

int kymo_start(const struct kymo_config *config)
{
    kymo_port_hold hold;

    if (config != NULL)
        return -KYMO_EINVAL;
#ifdef KYMO_DWT_HZ
    if (!kymo_start_dwt())
        return -KYMO_ENODEV;
#endif
    kymo_port_lock(&hold);

    uint32_t was_started = is_started;

    is_started = true;
    kymo_port_unlock(&hold);
    if (was_started)
        return -KYMO_EALREADY;
    /* The long part, with interrupts on. Names are kept, and no reader looks past a ring's head. */
    set_magic(0);
    if (KYMO_ENTRY_SLOTS != 0 && kymo_registry() == NULL)
        clear_task_tables();
    __builtin_memset(&kymo_region, 0, KYMO_ENTRY_SLOTS != 0 ? PLACE(header.tasks) : PLACE(catalog));
    if (KYMO_ENTRY_SLOTS != 0) {
        __builtin_memset(kymo_region.rings, 0, sizeof kymo_region.rings);
        forget_task_totals();
    }
    __builtin_memset((uint8_t *)&kymo_region + PLACE(threads), 0,
                     PLACE(histories) - PLACE(threads));
    describe_region(&kymo_region.header);
    for (uint32_t core = 0; core < KYMO_CORES; core++)
        log_core(core);
    kymo_tick();

    kymo_port_lock(&hold);
    kymo_store(&the_recorder.generation, the_recorder.generation + 1);
    fill_header(&kymo_region.header);
    set_magic((uint32_t)KYMO_REGION_MAGIC);
    /* Partner: kymo_running. */
    kymo_store_release(&kymo_running_page.recorder, &the_recorder);
    kymo_classes_apply();
    kymo_port_unlock(&hold);
    return 0;
}

void kymo_stop(void)
{
    kymo_port_hold hold;

    kymo_port_lock(&hold);
    if (kymo_running() != NULL) {
        kymo_recorder_stop();
        kymo_invalidate_marks(&the_recorder);
        set_magic(0);
        is_started = false;
    }
    kymo_port_unlock(&hold);
}
