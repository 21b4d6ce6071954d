#include "host/decode/noted_figures.h"

#include "host/decode/note_fields.h"

#include <stdlib.h>
#include <string.h>

#define TOTALS_MAX 65536u

/* A fetched stream can go on telling of more for ever. Then the shorter half is let go. */
#define HOLDUPS_MAX ((size_t)4 * KYMO_HOLDUPS_MAX)

static void parse_node_totals(struct noted_figures *figures, struct kymo_note_parser *parser)
{
    struct node_totals totals;

    totals.executor = parse_index(parser, NOTED_EXECUTORS_MAX);
    totals.node = parse_index(parser, NOTED_NODES_MAX);
    totals.runs = kymo_note_number(parser);
    totals.run_ticks = kymo_note_number(parser);
    totals.max_run_ticks = kymo_note_number(parser);
    totals.max_run_end_ns = parse_moment(parser);
    totals.wakes.wakes = kymo_note_number(parser);
    totals.wakes.ticks = kymo_note_number(parser);
    totals.wakes.max_ticks = kymo_note_number(parser);
    parser->failed |= figures->nodes.count == TOTALS_MAX;
    if (!parser->failed)
        *LIST_ADD(figures->nodes) = totals;
}

static void parse_executor_totals(struct noted_figures *figures, struct kymo_note_parser *parser)
{
    struct executor_totals totals;

    totals.executor = parse_index(parser, NOTED_EXECUTORS_MAX);
    totals.idle_ticks = kymo_note_number(parser);
    totals.run_ticks = kymo_note_number(parser);
    totals.interrupt_ticks = kymo_note_number(parser);
    totals.overhead_ticks = kymo_note_number(parser);
    totals.runs = kymo_note_number(parser);
    totals.passes = kymo_note_number(parser);
    totals.stalls = kymo_note_number(parser);
    totals.phase = parse_index(parser, KYMO_PHASE_SHARED + 1);
    totals.node = parse_index(parser, NOTED_NODES_MAX);
    totals.task = kymo_note_number(parser);
    totals.open_ticks = kymo_note_number(parser);
    totals.preempted_ticks = kymo_note_number(parser);
    totals.has_ended = kymo_note_number(parser) != 0;
    parser->failed |= figures->executors.count == NOTED_EXECUTORS_MAX;
    if (!parser->failed)
        *LIST_ADD(figures->executors) = totals;
}

static void parse_histogram(struct noted_figures *figures, struct kymo_note_parser *parser)
{
    uint32_t node = parse_index(parser, NOTED_NODES_MAX);
    bool is_wakes = parse_index(parser, 2) != 0;
    uint32_t first = parse_index(parser, KYMO_HISTOGRAM_BUCKETS - KYMO_BUCKETS_PER_NOTE + 1);

    if (parser->failed)
        return;
    LIST_EXTEND(figures->histograms, node + 1);

    struct kymo_node_histograms **both = &figures->histograms.items[node];

    if (*both == NULL)
        *both = allocate(1, sizeof **both);
    for (uint32_t i = first; i < first + KYMO_BUCKETS_PER_NOTE; i++)
        (is_wakes ? (*both)->wake_delays : (*both)->run_lengths)[i] += kymo_note_number(parser);
}

static struct holdup parse_holdup(struct kymo_note_parser *parser, bool is_pass)
{
    struct holdup holdup = {.executor = parse_index(parser, NOTED_EXECUTORS_MAX)};

    holdup.node = is_pass ? 0 : parse_index(parser, NOTED_NODES_MAX);
    holdup.task = kymo_note_number(parser);
    holdup.ticks = kymo_note_number(parser);
    holdup.preempted_ticks = kymo_note_number(parser);
    holdup.end_ns = parse_moment(parser);
    holdup.is_open = is_pass && kymo_note_number(parser) != 0;
    for (size_t i = 0; is_pass && i < KYMO_FILLERS; i++) {
        holdup.fillers[i].node = parse_index(parser, NOTED_NODES_MAX);
        holdup.fillers[i].runs = (uint32_t)kymo_note_number(parser);
        holdup.fillers[i].ticks = kymo_note_number(parser);
    }
    return holdup;
}

int by_length_and_end(const void *left, const void *right)
{
    const struct holdup *a = left;
    const struct holdup *b = right;

    if (a->ticks != b->ticks)
        return RISING(a->ticks, b->ticks);
    return a->end_ns != b->end_ns ? RISING(a->end_ns, b->end_ns) : RISING(a->executor, b->executor);
}

/* A run can be both long and recent, and a followed process tells of some twice. */
static void drop_repeats(struct noted_holdups *holdups)
{
    struct holdup *items = holdups->list.items;
    size_t kept = 0;

    sort_items(items, holdups->list.count, sizeof *items, by_length_and_end);
    for (size_t i = 0; i < holdups->list.count; i++) {
        if (kept == 0 || by_length_and_end(&items[kept - 1], &items[i]) != 0 ||
            items[kept - 1].node != items[i].node)
            items[kept++] = items[i];
    }
    holdups->list.count = kept;
}

static void raise_floor(struct noted_holdups *holdups, uint64_t ticks)
{
    holdups->floor_ticks = ticks > holdups->floor_ticks ? ticks : holdups->floor_ticks;
}

static void add_holdup(struct noted_figures *figures, enum kymo_holdup_kind kind,
                       struct kymo_note_parser *parser)
{
    struct noted_holdups *holdups = &figures->holdups[kind];
    struct holdup holdup = parse_holdup(parser, kind == KYMO_LONG_PASSES);

    parser->failed |= kind == KYMO_LONG_WAITS && holdup.waker >= NOTED_NODES_MAX;
    if (parser->failed)
        return;
    if (holdups->list.count == HOLDUPS_MAX) {
        struct holdup *items = holdups->list.items;

        sort_items(items, HOLDUPS_MAX, sizeof *items, by_length_and_end);
        raise_floor(holdups, items[HOLDUPS_MAX / 2 - 1].ticks + 1);
        memmove(items, items + HOLDUPS_MAX / 2, HOLDUPS_MAX / 2 * sizeof *items);
        holdups->list.count = HOLDUPS_MAX / 2;
    }
    *LIST_ADD(holdups->list) = holdup;
}

static void parse_open_run(struct noted_figures *figures, struct kymo_note_parser *parser)
{
    struct holdup run = parse_holdup(parser, false);

    if (!parser->failed) {
        LIST_EXTEND(figures->open_runs, run.executor + 1);
        figures->open_runs.items[run.executor] = run;
    }
}

static void parse_passes(struct noted_figures *figures, struct kymo_note_parser *parser)
{
    uint32_t executor = parse_index(parser, NOTED_EXECUTORS_MAX);
    uint64_t passes = kymo_note_number(parser);
    uint64_t runs = kymo_note_number(parser);

    if (!parser->failed) {
        LIST_EXTEND(figures->passes, executor + 1);
        figures->passes.items[executor] = passes;
        LIST_EXTEND(figures->runs_in_passes, executor + 1);
        figures->runs_in_passes.items[executor] = runs;
    }
}

static void parse_floor(struct noted_figures *figures, struct kymo_note_parser *parser)
{
    uint64_t kind = kymo_note_number(parser);
    uint64_t ticks = kymo_note_number(parser);
    uint64_t count = kymo_note_number(parser);

    if (!parser->failed && kind < COUNT_OF(figures->holdups)) {
        raise_floor(&figures->holdups[kind], ticks);
        figures->holdups[kind].default_count = count;
    }
}

void parse_figures(struct noted_figures *figures, uint64_t kind, struct kymo_note_parser *parser)
{
    switch (kind) {
    case KYMO_NOTE_NODE_TOTALS:
        parse_node_totals(figures, parser);
        break;
    case KYMO_NOTE_EXECUTOR_TOTALS:
        parse_executor_totals(figures, parser);
        break;
    case KYMO_NOTE_HISTOGRAM:
        parse_histogram(figures, parser);
        break;
    case KYMO_NOTE_LONG_RUN:
        add_holdup(figures, KYMO_LONG_RUNS, parser);
        break;
    case KYMO_NOTE_LONG_PASS:
        add_holdup(figures, KYMO_LONG_PASSES, parser);
        break;
    case KYMO_NOTE_LONG_WAIT:
        add_holdup(figures, KYMO_LONG_WAITS, parser);
        break;
    case KYMO_NOTE_OPEN_RUN:
        parse_open_run(figures, parser);
        break;
    case KYMO_NOTE_PASSES:
        parse_passes(figures, parser);
        break;
    case KYMO_NOTE_FLOOR:
        parse_floor(figures, parser);
        break;
    default:
        break;
    }
}

void settle_figures(struct noted_figures *figures)
{
    for (size_t kind = 0; kind < COUNT_OF(figures->holdups); kind++)
        drop_repeats(&figures->holdups[kind]);
}

void noted_figures_free(struct noted_figures *figures)
{
    for (size_t i = 0; i < figures->histograms.count; i++)
        free(figures->histograms.items[i]);
    for (size_t kind = 0; kind < COUNT_OF(figures->holdups); kind++)
        free(figures->holdups[kind].list.items);
    free(figures->nodes.items);
    free(figures->executors.items);
    free(figures->histograms.items);
    free(figures->open_runs.items);
    free(figures->passes.items);
    free(figures->runs_in_passes.items);
}
