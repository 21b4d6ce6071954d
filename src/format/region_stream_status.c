/* The notes in a live region's stream that tell what no event does. */
#include "format/figure_notes.h"

#define STATUSES_PER_SECOND 1000u
#define PASS_COUNTS_PER_SECOND 10u

/* A task that hangs writes no event, so only this shows how long it has been running. */
static void put_open_run(const struct kymo_region_view *view, struct kymo_cursor *cursor,
                         uint32_t index, uint64_t least_ticks)
{
    struct kymo_executor_reading reading;

    if (kymo_load(&view->executors[index].set) != KYMO_SET_OF_SELF &&
        kymo_read_executor(&view->executors[index], cursor->now.counter, &reading) &&
        reading.state.phase == KYMO_PHASE_RUNNING &&
        reading.open_ticks + reading.open_taken >= least_ticks)
        KYMO_PUT_NOTE(&cursor->writer, KYMO_NOTE_OPEN_RUN, index, reading.state.node,
                      reading.state.task, reading.open_ticks, reading.open_taken,
                      cursor->now.uptime);
}

/* Returns where the versions of the next table begin. */
static uint16_t *put_new_holdups(const struct kymo_region_view *view, struct kymo_cursor *cursor,
                                 enum kymo_holdup_kind kind, uint16_t *sent)
{
    struct kymo_holdup_summary *summary_sent = &cursor->summaries_sent[kind];
    struct kymo_holdup_summary summary;
    bool is_news = false;

    kymo_copy_shared(&summary, &view->header->holdups[kind], sizeof summary);
    for (uint32_t i = 0; i < view->shape.holdups[kind]; i++, sent++) {
        const uint32_t *version = &kymo_holdup_at(view, kind, i)->version;
        uint16_t seen = (uint16_t)kymo_load(version);

        if (seen != *sent && kymo_put_holdup(&cursor->writer, view, kind, i)) {
            *sent = seen;
            is_news = true;
        }
    }
    if ((is_news || summary.count != summary_sent->count) &&
        kymo_put_floor(&cursor->writer, kind, summary))
        *summary_sent = summary;
    return sent;
}

static void put_passes(const struct kymo_region_view *view, struct kymo_cursor *cursor,
                       uint32_t executors)
{
    uint64_t sum = 0;

    for (uint32_t i = 0; i < executors; i++)
        sum += kymo_load_64(&view->executors[i].passes);
    for (uint32_t i = 0; i < executors && sum != cursor->passes_sent; i++) {
        struct kymo_executor_reading reading;
        uint64_t passes = kymo_load_64(&view->executors[i].passes);

        if (passes != 0 && kymo_read_executor(&view->executors[i], cursor->now.counter, &reading))
            KYMO_PUT_NOTE(&cursor->writer, KYMO_NOTE_PASSES, i, passes, reading.state.runs);
    }
    cursor->passes_sent = sum;
}

void kymo_stream_status(const struct kymo_region_view *view, struct kymo_cursor *cursor)
{
    const struct kymo_region_header *header = view->header;
    uint32_t executors = kymo_bounded_count(&header->executor_count, view->shape.executors);
    uint64_t interval = header->frequency / STATUSES_PER_SECOND;
    uint16_t *versions = (uint16_t *)&cursor->rings[view->shape.rings];

    for (uint32_t kind = 0; kind < KYMO_SHORTFALL_KINDS; kind++) {
        uint32_t count = kymo_load(&header->shortfalls[kind]);

        if (count != cursor->shortfalls_sent[kind] &&
            KYMO_PUT_NOTE(&cursor->writer, KYMO_NOTE_SHORTFALL, kind, count))
            cursor->shortfalls_sent[kind] = count;
    }
    if (!KYMO_WITH_ACCOUNTING)
        return;
    versions = put_new_holdups(view, cursor, KYMO_LONG_PASSES, versions);
    put_new_holdups(view, cursor, KYMO_LONG_WAITS, versions);
    if (cursor->now.counter < cursor->status_due)
        return;
    cursor->status_due = cursor->now.counter + interval;
    for (uint32_t index = 0; index < executors; index++)
        put_open_run(view, cursor, index, interval);
    if (cursor->now.counter >= cursor->passes_due) {
        cursor->passes_due = cursor->now.counter + header->frequency / PASS_COUNTS_PER_SECOND;
        put_passes(view, cursor, executors);
    }
}
