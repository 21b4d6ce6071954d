/* The notes that end a stream. They are exact for a region that is frozen, or whose writers rest.
 */
#include "format/fiber_read.h"
#include "format/figure_notes.h"
#include "format/static_stream.h"

#define NOTES_PER_HISTOGRAM (KYMO_HISTOGRAM_BUCKETS / KYMO_BUCKETS_PER_NOTE)

/* Each puts note `index` of its kind, if there is anything to say. False if it does not fit. */
typedef bool note_putter(const struct kymo_region_view *view, struct kymo_cursor *cursor,
                         uint32_t index);

static struct kymo_anchor moment_of(const struct kymo_region_view *view,
                                    const struct kymo_cursor *cursor)
{
    return kymo_is_copy(view) ? kymo_known(view)->header->frozen : cursor->now;
}

static void read_executor(const struct kymo_region_view *view, struct kymo_cursor *cursor,
                          const struct kymo_executor_entry *entry,
                          struct kymo_executor_reading *reading)
{
    if (KYMO_ON_FIRMWARE)
        kymo_catch_up(cursor);
    kymo_read_executor(entry, moment_of(view, cursor).counter, reading);
}

static const struct kymo_run_totals *runs_of(const struct kymo_cell *cell)
{
    return &cell->copies[kymo_load_acquire(&cell->version) & 1];
}

/* The cells are copied after the executors, so they may have a run that was open then. */
static bool is_billed(const struct kymo_region_view *view, uint32_t executor, uint64_t runs)
{
    for (const struct kymo_cell *cell = NULL;
         (cell = kymo_next_cell(view, executor, cell)) != NULL;) {
        if (runs_of(cell)->last_run > runs)
            return true;
    }
    return false;
}

static bool put_executor(const struct kymo_region_view *view, struct kymo_cursor *cursor,
                         uint32_t index)
{
    const struct kymo_executor_entry *entry = &kymo_known(view)->executors[index];
    struct kymo_executor_reading reading;
    const struct kymo_executor_state *state = &reading.state;

    read_executor(view, cursor, entry, &reading);

    bool has_ended = state->phase == KYMO_PHASE_RUNNING && is_billed(view, index, state->runs);

    return KYMO_PUT_NOTE(&cursor->writer, executor_totals, KYMO_NOTE_EXECUTOR_TOTALS,
                         .executor = index, .idle_ticks = state->idle_ticks,
                         .run_ticks = state->run_ticks, .interrupt_ticks = state->taken,
                         .overhead_ticks = reading.overhead_ticks, .runs = state->runs,
                         .passes = entry->passes, .stalls = state->stalls, .phase = state->phase,
                         .node = state->node, .task = state->task, .open_ticks = reading.open_ticks,
                         .preempted_ticks = reading.open_taken, .has_ended = has_ended);
}

/* A pass goes into its table only once another begins, or the executor goes idle. */
static bool put_last_pass(const struct kymo_region_view *view, struct kymo_cursor *cursor,
                          uint32_t index)
{
    const struct kymo_region_header *header = kymo_known(view)->header;
    const struct kymo_executor_entry *entry = &kymo_known(view)->executors[index];
    const struct kymo_pass *pass = &entry->pass_copies[kymo_load_acquire(&entry->pass_version) & 1];
    struct kymo_executor_reading reading;
    const struct kymo_executor_state *state = &reading.state;

    if (!KYMO_KEEPS_HOLDUPS)
        return true;
    read_executor(view, cursor, entry, &reading);

    bool is_running = state->phase == KYMO_PHASE_RUNNING;
    uint64_t ago = is_running ? 0 : reading.open_ticks + reading.open_taken;
    uint64_t frequency = header->frequency != 0 ? header->frequency : 1;
    struct kymo_long_pass last = {
        {
            .key = kymo_run_key(index, 0),
            .ticks =
                kymo_ticks_between(pass->since, state->since + is_running * reading.open_ticks),
            .preempted_ticks =
                kymo_ticks_between(pass->taken, state->taken + is_running * reading.open_taken),
            .end_uptime =
                moment_of(view, cursor).uptime - kymo_ticks_to(UINT64_C(1) << 32, ago, frequency),
            .runs_in_pass = kymo_ticks_between(pass->runs_before, state->runs + is_running),
        },
        {{0}}};
    struct kymo_run_totals open = {
        .last_run = UINT64_MAX, .pass_runs = 1, .pass_ticks = reading.open_ticks};

    if (pass->number == 0 || (!is_running && state->phase != KYMO_PHASE_BETWEEN_RUNS) ||
        last.holdup.ticks >> KYMO_FLOOR_SHIFT < header->holdups[KYMO_LONG_PASSES].floor)
        return true;
    for (const struct kymo_cell *cell = NULL; (cell = kymo_next_cell(view, index, cell)) != NULL;) {
        const struct kymo_run_totals *totals = runs_of(cell);

        if (totals->last_run <= pass->runs_before)
            continue;
        if (is_running && kymo_run_node(cell->tag - 1) == state->node) {
            bool has_open_run = totals->last_run > state->runs;

            open.pass_runs = totals->pass_runs + !has_open_run;
            open.pass_ticks = totals->pass_ticks + (has_open_run ? 0 : reading.open_ticks);
        } else {
            kymo_rank_filler(last.fillers, pass, kymo_run_node(cell->tag - 1), totals);
        }
    }
    if (is_running)
        kymo_rank_filler(last.fillers, pass, state->node, &open);
    return kymo_put_long_pass(&cursor->writer, &last, is_running || pass->number == entry->passes);
}

static bool put_cell(const struct kymo_region_view *view, struct kymo_cursor *cursor,
                     uint32_t index)
{
    const struct kymo_cell *cell = &kymo_known(view)->cells[index];
    struct kymo_run_totals runs;
    struct kymo_wake_totals wakes;

    if (cell->tag == 0)
        return true;
    kymo_read_committed(&cell->version, cell->copies, &runs, sizeof runs);
    kymo_read_committed(&cell->wake_version, cell->wake_copies, &wakes, sizeof wakes);
    return KYMO_PUT_NOTE(&cursor->writer, node_totals, KYMO_NOTE_NODE_TOTALS,
                         .executor = kymo_run_executor(cell->tag - 1),
                         .node = kymo_run_node(cell->tag - 1), .runs = runs.runs,
                         .run_ticks = runs.run_ticks, .max_run_ticks = runs.max_run_ticks,
                         .max_run_end_uptime = runs.max_run_end_uptime, .wakes = wakes.wakes,
                         .wake_ticks = wakes.ticks, .max_wake_ticks = wakes.max_ticks);
}

static bool put_histogram(const struct kymo_region_view *view, struct kymo_cursor *cursor,
                          uint32_t index)
{
    uint32_t cell = index / (2 * NOTES_PER_HISTOGRAM);
    uint32_t is_wakes = index / NOTES_PER_HISTOGRAM % 2;
    uint32_t first = index % NOTES_PER_HISTOGRAM * KYMO_BUCKETS_PER_NOTE;
    const struct kymo_node_histograms *both = &kymo_known(view)->histograms[cell];
    uint64_t any = 0;

    if (kymo_shape(view)->histograms == 0 || kymo_known(view)->cells[cell].tag == 0)
        return true;

    union kymo_histogram_words note = {
        {KYMO_NOTE_HISTOGRAM, .node = kymo_run_node(kymo_known(view)->cells[cell].tag - 1),
         .is_of_wakes = is_wakes, .first_bucket = first}};

    for (uint32_t i = 0; i < KYMO_BUCKETS_PER_NOTE; i++)
        any |= note.counts[i] = (is_wakes ? both->wake_delays : both->run_lengths)[first + i];
    return any == 0 || KYMO_PUT_WORDS(&cursor->writer, note);
}

static bool put_holdup(const struct kymo_region_view *view, struct kymo_cursor *cursor,
                       uint32_t index)
{
    unsigned kind = 0;

    while (KYMO_KEEPS_HOLDUPS && index >= kymo_holdup_room(view, kind))
        index -= kymo_holdup_room(view, kind++);
    return !KYMO_KEEPS_HOLDUPS || kymo_put_holdup(&cursor->writer, view, kind, index);
}

static bool put_floor(const struct kymo_region_view *view, struct kymo_cursor *cursor,
                      uint32_t kind)
{
    return kymo_put_floor(&cursor->writer, kind, kymo_known(view)->header->holdups[kind]);
}

static bool put_live_thread(const struct kymo_region_view *view, struct kymo_cursor *cursor,
                            uint32_t index)
{
    const struct kymo_thread_entry *entry = &kymo_known(view)->threads[index];

    return KYMO_ON_FIRMWARE || !entry->is_alive ||
           KYMO_PUT_NOTE(&cursor->writer, live_thread, KYMO_NOTE_LIVE_THREAD, .thread = entry->id);
}

static bool put_shortfall(const struct kymo_region_view *view, struct kymo_cursor *cursor,
                          uint32_t kind)
{
    uint32_t count = kymo_known(view)->header->shortfalls[kind];

    return count == 0 || KYMO_PUT_NOTE(&cursor->writer, shortfall, KYMO_NOTE_SHORTFALL,
                                       .shortfall = kind, .count = count);
}

static bool put_fibers(const struct kymo_region_view *view, struct kymo_cursor *cursor,
                       uint32_t part)
{
    return !kymo_has_fibers(view) ||
           kymo_put_fiber_part(&cursor->writer, view, part, moment_of(view, cursor).uptime, NULL);
}

static bool put_crash(const struct kymo_region_view *view, struct kymo_cursor *cursor,
                      uint32_t index)
{
    const struct kymo_crash *crash = kymo_known(view)->crash;

    (void)index;
    return KYMO_PUT_NOTE(&cursor->writer, crash, KYMO_NOTE_CRASH, .signal = crash->signal,
                         .code = (uint32_t)crash->code, .thread = crash->thread,
                         .node = crash->node, .fault_address = crash->fault_address,
                         .crash_uptime = crash->uptime, .pc = crash->pc,
                         .stack_pointer = crash->stack_pointer);
}

static bool put_crash_words(const struct kymo_region_view *view, struct kymo_cursor *cursor,
                            uint32_t index)
{
    union kymo_crash_words_words note = {{KYMO_NOTE_CRASH_WORDS, .pairs = {0}}};
    size_t count = 0;

    for (uint32_t i = index * KYMO_CRASH_WORDS_PER_NOTE;
         count < 2 * KYMO_CRASH_WORDS_PER_NOTE && i < kymo_known(view)->crash->word_count &&
         i < kymo_crash_room(kymo_shape(view));
         i++) {
        note.pairs[count++] = kymo_known(view)->crash->words[i].place;
        note.pairs[count++] = kymo_known(view)->crash->words[i].value;
    }
    return count == 0 || kymo_put_numbers_note(&cursor->writer, note.words, 1 + count);
}

static bool put_task_tables(const struct kymo_region_view *view, struct kymo_cursor *cursor,
                            uint32_t index)
{
    (void)index;
    return kymo_stream_task_tables(view, cursor, moment_of(view, cursor).counter);
}

static bool put_end(const struct kymo_region_view *view, struct kymo_cursor *cursor, uint32_t index)
{
    (void)index;
    return KYMO_PUT_NOTE(&cursor->writer, end, KYMO_NOTE_END,
                         .end_uptime = moment_of(view, cursor).uptime,
                         .ending = kymo_known(view)->header->ending);
}

bool kymo_stream_totals(const struct kymo_region_view *view, struct kymo_cursor *cursor)
{
    const struct kymo_region_shape *shape = kymo_shape(view);
    uint32_t executors =
        kymo_bounded_count(&kymo_known(view)->header->executor_count, shape->executors);
    uint32_t crashes = kymo_known(view)->crash != NULL && kymo_known(view)->crash->signal != 0;
    uint32_t holdups = 0;

    for (unsigned kind = 0; kind < KYMO_HOLDUP_KINDS; kind++)
        holdups += shape->holdups[kind];

    const struct {
        note_putter *put;
        uint32_t count;
    } parts[] = {
        {put_executor, executors},
        {put_cell, shape->cells},
        {put_histogram, shape->histograms * 2 * NOTES_PER_HISTOGRAM},
        {put_holdup, holdups},
        {put_last_pass, executors},
        {put_floor, KYMO_HOLDUP_KINDS},
        {put_live_thread, shape->threads},
        {put_shortfall, KYMO_SHORTFALL_KINDS},
        {put_fibers, shape->snapshots * KYMO_FIBER_PARTS},
        {put_crash, crashes},
        {put_crash_words,
         crashes != 0 ? kymo_crash_room(shape) / KYMO_CRASH_WORDS_PER_NOTE + 1 : 0},
        {put_task_tables, 1},
        {put_end, 1},
    };
    /* The notes are numbered through, so that the cursor can resume with one count. */
    uint32_t first = 0;

    for (size_t i = 0; i < sizeof parts / sizeof parts[0]; first += parts[i++].count) {
        for (; cursor->totals_sent - first < parts[i].count; cursor->totals_sent++) {
            if (!parts[i].put(view, cursor, cursor->totals_sent - first))
                return false;
        }
    }
    return true;
}
