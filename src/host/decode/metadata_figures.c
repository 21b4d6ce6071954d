/* Takes the notes of the figures that the recorder and the fiber runtime keep outside the rings. */
#include "format/fiber_figures.h"
#include "host/decode/metadata.h"
#include "host/util/time_range.h"

#include <string.h>

#define NODE_TOTALS_MAX 65536u

/* A fetched stream can add holdups for ever. At this many, the shorter half is dropped. */
#define HOLDUPS_MAX ((size_t)4 * KYMO_HOLDUPS_MAX)

bool take_node_totals_note(struct metadata *metadata, const struct kymo_node_totals_note *note)
{
    if (metadata->figures.nodes.count == NODE_TOTALS_MAX)
        return false;
    *LIST_ADD(metadata->figures.nodes) = *note;
    return true;
}

bool take_executor_totals_note(struct metadata *metadata,
                               const struct kymo_executor_totals_note *note)
{
    if (metadata->figures.executors.count == KYMO_EXECUTOR_LIMIT)
        return false;
    *LIST_ADD(metadata->figures.executors) = *note;
    return true;
}

bool take_histogram_note(struct metadata *metadata, const struct kymo_histogram_note *note)
{
    LIST_EXTEND(metadata->figures.histograms, note->node + 1);

    struct kymo_node_histograms **both = &metadata->figures.histograms.items[note->node];

    if (*both == NULL)
        *both = allocate(1, sizeof **both);

    uint64_t *counts = note->is_of_wakes ? (*both)->wake_delays : (*both)->run_lengths;

    for (size_t i = 0; i < COUNT_OF(note->counts); i++)
        counts[note->first_bucket + i] += note->counts[i];
    return true;
}

int by_length_and_end(const void *left, const void *right)
{
    const struct holdup *a = left;
    const struct holdup *b = right;

    if (a->ticks != b->ticks)
        return RISING(a->ticks, b->ticks);
    return a->end_ns != b->end_ns ? RISING(a->end_ns, b->end_ns) : RISING(a->executor, b->executor);
}

static void add_holdup(struct holdup_table *table, struct holdup holdup)
{
    if (table->list.count == HOLDUPS_MAX) {
        struct holdup *items = table->list.items;

        sort_items(items, HOLDUPS_MAX, sizeof *items, by_length_and_end);
        table->floor_ticks = later_of(table->floor_ticks, items[HOLDUPS_MAX / 2 - 1].ticks + 1);
        memmove(items, items + HOLDUPS_MAX / 2, HOLDUPS_MAX / 2 * sizeof *items);
        table->list.count = HOLDUPS_MAX / 2;
    }
    *LIST_ADD(table->list) = holdup;
}

/* A run can be both long and recent, and a followed process sends some twice. */
void settle_figures(struct recorded_figures *figures)
{
    for (size_t kind = 0; kind < COUNT_OF(figures->holdups); kind++) {
        struct holdup_table *table = &figures->holdups[kind];
        struct holdup *items = table->list.items;
        size_t kept = 0;

        sort_items(items, table->list.count, sizeof *items, by_length_and_end);
        for (size_t i = 0; i < table->list.count; i++) {
            if (kept == 0 || by_length_and_end(&items[kept - 1], &items[i]) != 0 ||
                items[kept - 1].node != items[i].node)
                items[kept++] = items[i];
        }
        table->list.count = kept;
    }
}

bool take_run_note(struct metadata *metadata, const struct kymo_run_note *note)
{
    struct recorded_figures *figures = &metadata->figures;
    struct holdup run = {note->executor,        note->node,  .task = note->task, note->ticks,
                         note->preempted_ticks, note->end_ns};

    if (note->kind == KYMO_NOTE_LONG_WAIT && run.waker >= KYMO_NODE_LIMIT)
        return false;
    if (note->kind == KYMO_NOTE_OPEN_RUN) {
        LIST_EXTEND(figures->open_runs, run.executor + 1);
        figures->open_runs.items[run.executor] = run;
    } else {
        add_holdup(
            &figures->holdups[note->kind == KYMO_NOTE_LONG_RUN ? KYMO_LONG_RUNS : KYMO_LONG_WAITS],
            run);
    }
    return true;
}

bool take_long_pass_note(struct metadata *metadata, const struct kymo_long_pass_note *note)
{
    struct holdup pass = {note->executor, .runs_in_pass = note->runs,
                          note->ticks,    note->preempted_ticks,
                          note->end_ns,   note->is_open != 0};

    for (size_t i = 0; i < KYMO_FILLERS; i++) {
        const uint64_t *fields = note->fillers + 3 * i;

        if (fields[0] >= KYMO_NODE_LIMIT)
            return false;
        pass.fillers[i] = (struct kymo_filler){
            .node = (uint32_t)fields[0], .runs = (uint32_t)fields[1], .ticks = fields[2]};
    }
    add_holdup(&metadata->figures.holdups[KYMO_LONG_PASSES], pass);
    return true;
}

bool take_passes_note(struct metadata *metadata, const struct kymo_passes_note *note)
{
    LIST_EXTEND(metadata->figures.passes, note->executor + 1);
    metadata->figures.passes.items[note->executor] = *note;
    return true;
}

bool take_floor_note(struct metadata *metadata, const struct kymo_floor_note *note)
{
    if (note->table < COUNT_OF(metadata->figures.holdups)) {
        struct holdup_table *table = &metadata->figures.holdups[note->table];

        table->floor_ticks = later_of(table->floor_ticks, note->ticks);
        table->default_count = note->default_count;
    }
    return true;
}

bool take_group_note(struct metadata *metadata, const struct kymo_group_note *note)
{
    struct fibers *fibers = &metadata->process.fibers;
    const uint64_t *next = note->fields;
    struct kymo_group_snapshot group;
    size_t at = 0;

#define GROUP_HEAD(name)                                                                           \
    if (*next >= KYMO_GROUP_ENTRIES)                                                               \
        return false;                                                                              \
    group.name = (uint32_t)*next++;
#define GROUP_FIELD(name) group.name = *next++;
#include "format/fiber_fields.def"
    while (at < fibers->groups.count && fibers->groups.items[at].group < group.group)
        at++;
    if (find_fiber_group(fibers, group.group) == NULL) {
        LIST_EXTEND(fibers->groups, fibers->groups.count + 1);
        memmove(fibers->groups.items + at + 1, fibers->groups.items + at,
                (fibers->groups.count - 1 - at) * sizeof group);
    }
    fibers->groups.items[at] = group;
    return true;
}

bool take_stack_pool_note(struct metadata *metadata, const struct kymo_stack_pool_note *note)
{
    const uint64_t *next = note->fields;

#define POOL_FIELD(name) metadata->process.fibers.pool.name = *next++;
#include "format/fiber_fields.def"
    return true;
}

bool take_fiber_fatal_note(struct metadata *metadata, const struct kymo_fiber_fatal_note *note)
{
    metadata->process.fibers.last_fatal = note->context;
    return true;
}
