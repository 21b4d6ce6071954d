/* The notes in a live region's stream that tell what no event does. */
#include "format/fiber_read.h"
#include "format/figure_notes.h"

#define STATUSES_PER_SECOND 1000u
#define PASS_COUNTS_PER_SECOND 10u
#define FIBER_FIGURES_PER_SECOND 4u

/* A task that hangs writes no event, so only this shows how long it has been running. */
static bool put_open_run(const struct kymo_region_view *view, struct kymo_cursor *cursor,
                         uint32_t index, uint64_t least_ticks)
{
    struct kymo_executor_reading reading;

    if (kymo_load(&kymo_known(view)->executors[index].set) == KYMO_SET_OF_SELF ||
        !kymo_read_executor(&kymo_known(view)->executors[index], cursor->now.counter, &reading) ||
        reading.state.phase != KYMO_PHASE_RUNNING ||
        reading.open_ticks + reading.open_taken < least_ticks)
        return true;
    return KYMO_PUT_NOTE(&cursor->writer, run, KYMO_NOTE_OPEN_RUN, .executor = index,
                         .node = reading.state.node, .task = reading.state.task,
                         .ticks = reading.open_ticks, .preempted_ticks = reading.open_taken,
                         .end_uptime = cursor->now.uptime);
}

static bool put_open_runs(const struct kymo_region_view *view, struct kymo_cursor *cursor,
                          uint32_t executors)
{
    uint64_t interval = kymo_known(view)->header->frequency / STATUSES_PER_SECOND;

    if (cursor->now.counter < cursor->status_due)
        return true;
    for (; cursor->next_open_run < executors; cursor->next_open_run++) {
        if (!put_open_run(view, cursor, cursor->next_open_run, interval))
            return false;
    }
    cursor->next_open_run = 0;
    cursor->status_due = cursor->now.counter + interval;
    return true;
}

/* `sent` has the version at which each slot was last put. */
static bool put_new_holdups(const struct kymo_region_view *view, struct kymo_cursor *cursor,
                            enum kymo_holdup_kind kind, uint16_t *sent)
{
    struct kymo_holdup_summary *summary_sent = &cursor->summaries_sent[kind];
    struct kymo_holdup_summary summary;

    kymo_copy_shared(&summary, &kymo_known(view)->header->holdups[kind], sizeof summary);
    for (uint32_t i = 0; i < kymo_holdup_room(view, kind); i++) {
        uint16_t seen = (uint16_t)kymo_load(&kymo_holdup_at(view, kind, i)->version);

        if (seen != sent[i] && !kymo_put_holdup(&cursor->writer, view, kind, i))
            return false;
        sent[i] = seen;
    }
    if ((summary.floor != summary_sent->floor || summary.count != summary_sent->count) &&
        !kymo_put_floor(&cursor->writer, kind, summary))
        return false;
    *summary_sent = summary;
    return true;
}

static bool put_passes(const struct kymo_region_view *view, struct kymo_cursor *cursor,
                       uint32_t executors)
{
    if (cursor->now.counter < cursor->passes_due)
        return true;
    if (cursor->passes_left == 0) {
        uint64_t sum = 0;

        for (uint32_t i = 0; i < executors; i++)
            sum += kymo_load_64(&kymo_known(view)->executors[i].passes);
        cursor->passes_left = sum != cursor->passes_sent ? executors : 0;
        cursor->passes_sent = sum;
    }
    for (; cursor->passes_left != 0; cursor->passes_left--) {
        uint32_t index = cursor->passes_left - 1;
        uint64_t passes = kymo_load_64(&kymo_known(view)->executors[index].passes);
        struct kymo_executor_reading reading;

        if (passes != 0 &&
            kymo_read_executor(&kymo_known(view)->executors[index], cursor->now.counter,
                               &reading) &&
            !KYMO_PUT_NOTE(&cursor->writer, passes, KYMO_NOTE_PASSES, .executor = index,
                           .passes = passes, .runs = reading.state.runs))
            return false;
    }
    cursor->passes_due =
        cursor->now.counter + kymo_known(view)->header->frequency / PASS_COUNTS_PER_SECOND;
    return true;
}

static bool put_shortfalls(const struct kymo_region_view *view, struct kymo_cursor *cursor)
{
    for (uint32_t kind = 0; kind < KYMO_SHORTFALL_KINDS; kind++) {
        uint32_t count = kymo_load(&kymo_known(view)->header->shortfalls[kind]);

        if (count != cursor->shortfalls_sent[kind] &&
            !KYMO_PUT_NOTE(&cursor->writer, shortfall, KYMO_NOTE_SHORTFALL, .shortfall = kind,
                           .count = count))
            return false;
        cursor->shortfalls_sent[kind] = count;
    }
    return true;
}

static bool put_fibers(const struct kymo_region_view *view, struct kymo_cursor *cursor,
                       uint32_t *checks)
{
    if (!kymo_has_fibers(view) || cursor->now.counter < cursor->fibers_due)
        return true;
    for (uint32_t part; (part = cursor->next_fiber_part) < KYMO_FIBER_PARTS;
         cursor->next_fiber_part++) {
        if (!kymo_put_fiber_part(&cursor->writer, view, part, cursor->now.uptime, &checks[part]))
            return false;
    }
    cursor->next_fiber_part = 0;
    cursor->fibers_due =
        cursor->now.counter + kymo_known(view)->header->frequency / FIBER_FIGURES_PER_SECOND;
    return true;
}

bool kymo_stream_status(const struct kymo_region_view *view, struct kymo_cursor *cursor)
{
    uint32_t executors =
        kymo_bounded_count(&kymo_known(view)->header->executor_count, kymo_shape(view)->executors);
    uint32_t *checks = (uint32_t *)&cursor->rings[kymo_shape(view)->rings];
    uint16_t *versions = (uint16_t *)(checks + kymo_cursor_checks(kymo_shape(view)));

    if (!put_shortfalls(view, cursor) || !put_fibers(view, cursor, checks))
        return false;
    if (!KYMO_WITH_ACCOUNTING)
        return true;
    return put_new_holdups(view, cursor, KYMO_LONG_PASSES, versions) &&
           put_new_holdups(view, cursor, KYMO_LONG_WAITS,
                           versions + kymo_shape(view)->holdups[KYMO_LONG_PASSES]) &&
           put_passes(view, cursor, executors) && put_open_runs(view, cursor, executors);
}
