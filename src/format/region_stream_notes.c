/* The notes of figures: totals to end the stream of a frozen region, and status for a live one. */
#include "format/note.h"
#include "format/region_read.h"
#include "format/region_stream.h"

#define FIELDS_MAX 16u
#define STATUSES_PER_SECOND 1000u
#define PUT_NOTE(writer, ...)                                                                      \
    put_note(writer, (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}) / 8)

static bool put_note(struct kymo_stream_writer *writer, const uint64_t *fields, size_t count)
{
    uint8_t note[FIELDS_MAX * KYMO_NUMBER_MAX_SIZE];
    uint8_t *end = kymo_note_put_numbers(note, fields, count);

    return kymo_stream_put_note(writer, note, (size_t)(end - note));
}

static uint32_t cell_count(const struct kymo_region_view *view)
{
    return kymo_bounded_count(&view->header->cell_count, view->shape.cells);
}

/* Whether the run that was open in this state had ended by the time the cells were copied. */
static bool is_billed(const struct kymo_region_view *view, uint32_t executor,
                      const struct kymo_executor_state *state)
{
    for (uint32_t i = 0; i < cell_count(view); i++) {
        const struct kymo_cell *cell = &view->cells[i];

        if (cell->version != 0 && kymo_run_executor(cell->key) == executor &&
            cell->copies[0].last_end > state->since)
            return true;
    }
    return false;
}

static bool put_executor(const struct kymo_region_view *view, struct kymo_stream_writer *writer,
                         uint32_t index)
{
    const struct kymo_executor_entry *entry = &view->executors[index];
    const struct kymo_executor_state *state = &entry->copies[0];
    uint64_t now = view->header->frozen.counter;
    uint64_t open_ticks = now > state->since ? now - state->since : 0;
    uint64_t preempted = entry->preempted_ticks < open_ticks ? entry->preempted_ticks : open_ticks;
    uint64_t phase = state->phase;

    if (phase == KYMO_PHASE_RUNNING && is_billed(view, index, state))
        phase = KYMO_PHASE_UNSTARTED;
    return PUT_NOTE(writer, KYMO_NOTE_EXECUTOR_TOTALS, index, state->idle_ticks, state->run_ticks,
                    state->interrupt_ticks, state->overhead_ticks, state->runs, entry->passes,
                    state->stalls, phase, state->node, state->task, open_ticks, preempted);
}

static bool put_cell(struct kymo_stream_writer *writer, const struct kymo_cell *cell)
{
    const struct kymo_node_totals *totals = &cell->copies[0];

    return cell->version == 0 ||
           PUT_NOTE(writer, KYMO_NOTE_NODE_TOTALS, kymo_run_executor(cell->key),
                    kymo_run_node(cell->key), totals->runs, totals->run_ticks,
                    totals->max_run_ticks, totals->max_run_end_uptime);
}

static bool put_long_run(struct kymo_stream_writer *writer, const struct kymo_long_run *run)
{
    return run->run_ticks == 0 || PUT_NOTE(writer, KYMO_NOTE_LONG_RUN, kymo_run_executor(run->key),
                                           kymo_run_node(run->key), run->task, run->run_ticks,
                                           run->preempted_ticks, run->end_uptime);
}

static bool put_shortfall(struct kymo_stream_writer *writer, uint32_t kind, uint32_t count)
{
    return count == 0 || PUT_NOTE(writer, KYMO_NOTE_SHORTFALL, kind, count);
}

static bool put_live_thread(struct kymo_stream_writer *writer,
                            const struct kymo_thread_entry *entry)
{
    return !entry->is_alive || PUT_NOTE(writer, KYMO_NOTE_LIVE_THREAD, entry->id);
}

/* A task that hangs writes no event, so only this shows how long it has been running. */
static void put_open_run(const struct kymo_region_view *view, struct kymo_cursor *cursor,
                         uint32_t index, uint64_t least_ticks)
{
    const struct kymo_executor_entry *entry = &view->executors[index];
    uint64_t now = cursor->now.counter;
    uint64_t preempted = kymo_read_preempted(entry, now);
    struct kymo_executor_state state;

    if (!kymo_read_committed(&entry->version, entry->copies, &state, sizeof state) ||
        state.phase != KYMO_PHASE_RUNNING || now < state.since + least_ticks)
        return;
    if (preempted > now - state.since)
        preempted = now - state.since;
    PUT_NOTE(&cursor->writer, KYMO_NOTE_OPEN_RUN, index, state.node, state.task,
             now - state.since - preempted, preempted, cursor->now.uptime);
}

void kymo_stream_status(const struct kymo_region_view *view, struct kymo_cursor *cursor)
{
    const struct kymo_region_header *header = view->header;
    uint32_t executors = kymo_bounded_count(&header->executor_count, view->shape.executors);
    uint64_t interval = header->frequency / STATUSES_PER_SECOND;

    for (uint32_t kind = 0; kind < KYMO_SHORTFALL_KINDS; kind++) {
        uint32_t count = kymo_load(&header->shortfalls[kind]);

        if (count != cursor->shortfalls_sent[kind] && put_shortfall(&cursor->writer, kind, count))
            cursor->shortfalls_sent[kind] = count;
    }
    if (cursor->now.counter < cursor->status_due)
        return;
    cursor->status_due = cursor->now.counter + interval;
    for (uint32_t index = 0; index < executors; index++)
        put_open_run(view, cursor, index, interval);
}

bool kymo_stream_totals(const struct kymo_region_view *view, struct kymo_cursor *cursor)
{
    const struct kymo_region_header *header = view->header;
    struct kymo_stream_writer *writer = &cursor->writer;
    /* The notes are numbered through, so that the cursor can resume with one count. */
    uint32_t cells = kymo_bounded_count(&header->executor_count, view->shape.executors);
    uint32_t long_runs = cells + cell_count(view);
    uint32_t threads = long_runs + view->shape.long_runs;
    uint32_t shortfalls = threads + view->shape.threads;
    uint32_t last = shortfalls + KYMO_SHORTFALL_KINDS;

    for (; cursor->totals_sent <= last; cursor->totals_sent++) {
        uint32_t n = cursor->totals_sent;
        bool sent;

        if (n < cells)
            sent = put_executor(view, writer, n);
        else if (n < long_runs)
            sent = put_cell(writer, &view->cells[n - cells]);
        else if (n < threads)
            sent = put_long_run(writer, &view->long_runs[n - long_runs]);
        else if (n < shortfalls)
            sent = put_live_thread(writer, &view->threads[n - threads]);
        else if (n < last)
            sent = put_shortfall(writer, n - shortfalls, header->shortfalls[n - shortfalls]);
        else
            sent = PUT_NOTE(writer, KYMO_NOTE_END, header->frozen.uptime,
                            (uint64_t)header->long_run_floor << KYMO_FLOOR_SHIFT);
        if (!sent)
            return false;
    }
    return true;
}
