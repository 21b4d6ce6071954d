#include "format/figure_notes.h"

bool kymo_put_numbers_note(struct kymo_stream_writer *writer, const uint64_t *words, size_t count)
{
    /* No note that is written this way has more words. */
    uint8_t note[sizeof(union kymo_long_pass_words) / 8 * KYMO_NUMBER_MAX_SIZE];
    uint8_t *end = kymo_note_put_numbers(note, words, count);

    return kymo_stream_put_note(writer, note, (size_t)(end - note));
}

bool kymo_put_long_pass(struct kymo_stream_writer *writer, const struct kymo_long_pass *pass,
                        bool is_open)
{
    const struct kymo_holdup *holdup = &pass->holdup;
    union kymo_long_pass_words note = {{KYMO_NOTE_LONG_PASS,
                                        .executor = kymo_run_executor(holdup->key),
                                        .runs = holdup->runs_in_pass, .ticks = holdup->ticks,
                                        .preempted_ticks = holdup->preempted_ticks,
                                        .end_uptime = holdup->end_uptime, .is_open = is_open}};
    uint64_t *next = note.fillers;

    for (unsigned i = 0; i < KYMO_FILLERS; i++) {
        *next++ = pass->fillers[i].node;
        *next++ = pass->fillers[i].runs;
        *next++ = pass->fillers[i].ticks;
    }
    return KYMO_PUT_WORDS(writer, note);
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
        writer, run, kind == KYMO_LONG_WAITS ? KYMO_NOTE_LONG_WAIT : KYMO_NOTE_LONG_RUN,
        .executor = kymo_run_executor(holdup->key), .node = kymo_run_node(holdup->key),
        .task = holdup->task, .ticks = holdup->ticks, .preempted_ticks = holdup->preempted_ticks,
        .end_uptime = holdup->end_uptime);
}

bool kymo_put_floor(struct kymo_stream_writer *writer, enum kymo_holdup_kind kind,
                    struct kymo_holdup_summary summary)
{
    return kind == KYMO_RECENT_STALLS ||
           KYMO_PUT_NOTE(writer, floor, KYMO_NOTE_FLOOR, .table = kind,
                         .ticks = (uint64_t)summary.floor << KYMO_FLOOR_SHIFT,
                         .default_count = summary.count);
}
