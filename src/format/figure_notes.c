#include "format/figure_notes.h"

bool kymo_put_long_pass(struct kymo_stream_writer *writer, const struct kymo_long_pass *pass,
                        bool is_open)
{
    const struct kymo_holdup *holdup = &pass->holdup;
    struct kymo_long_pass_note note = {.executor = kymo_run_executor(holdup->key),
                                       .runs = holdup->runs_in_pass,
                                       .ticks = holdup->ticks,
                                       .preempted_ticks = holdup->preempted_ticks,
                                       .end_uptime = holdup->end_uptime,
                                       .is_open = is_open};
    uint64_t *next = note.fillers;

    for (unsigned i = 0; i < KYMO_FILLERS; i++) {
        *next++ = pass->fillers[i].node;
        *next++ = pass->fillers[i].runs;
        *next++ = pass->fillers[i].ticks;
    }
    return KYMO_PUT_STRUCT(writer, long_pass, &note);
}

bool kymo_put_holdup(struct kymo_stream_writer *writer, const struct kymo_region_view *view,
                     enum kymo_holdup_kind kind, uint32_t index)
{
    struct kymo_long_pass copy;
    const struct kymo_holdup *holdup = &copy.holdup;

    if (!kymo_read_holdup(view, kind, index, &copy.holdup))
        return true;
    if (kind == KYMO_LONG_PASSES)
        return kymo_put_long_pass(writer, &copy, false);
    return KYMO_PUT_NOTE(
        writer, run, .kind = kind == KYMO_LONG_WAITS ? KYMO_NOTE_LONG_WAIT : KYMO_NOTE_LONG_RUN,
        .executor = kymo_run_executor(holdup->key), .node = kymo_run_node(holdup->key),
        .task = holdup->task, .ticks = holdup->ticks, .preempted_ticks = holdup->preempted_ticks,
        .end_uptime = holdup->end_uptime);
}

bool kymo_put_floor(struct kymo_stream_writer *writer, enum kymo_holdup_kind kind,
                    struct kymo_holdup_summary summary)
{
    return kind == KYMO_RECENT_STALLS ||
           KYMO_PUT_NOTE(writer, floor, .table = kind,
                         .ticks = (uint64_t)summary.floor << KYMO_FLOOR_SHIFT,
                         .default_count = summary.count);
}
