#include "format/figure_notes.h"

bool kymo_put_numbers_note(struct kymo_stream_writer *writer, const uint64_t *fields, size_t count)
{
    uint8_t note[KYMO_NOTE_NUMBERS_MAX * KYMO_NUMBER_MAX_SIZE];
    uint8_t *end = kymo_note_put_numbers(note, fields, count);

    return kymo_stream_put_note(writer, note, (size_t)(end - note));
}

bool kymo_put_long_pass(struct kymo_stream_writer *writer, const struct kymo_long_pass *pass,
                        bool is_open)
{
    const struct kymo_holdup *holdup = &pass->holdup;
    uint64_t fields[KYMO_NOTE_NUMBERS_MAX] = {KYMO_NOTE_LONG_PASS,
                                              kymo_run_executor(holdup->key),
                                              holdup->runs_in_pass,
                                              holdup->ticks,
                                              holdup->preempted_ticks,
                                              holdup->end_uptime,
                                              is_open};
    uint64_t *next = fields + KYMO_NOTE_NUMBERS_MAX - 3 * KYMO_FILLERS;

    for (unsigned i = 0; i < KYMO_FILLERS; i++) {
        *next++ = pass->fillers[i].node;
        *next++ = pass->fillers[i].runs;
        *next++ = pass->fillers[i].ticks;
    }
    return kymo_put_numbers_note(writer, fields, KYMO_NOTE_NUMBERS_MAX);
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
    return KYMO_PUT_NOTE(writer, kind == KYMO_LONG_WAITS ? KYMO_NOTE_LONG_WAIT : KYMO_NOTE_LONG_RUN,
                         kymo_run_executor(holdup->key), kymo_run_node(holdup->key), holdup->task,
                         holdup->ticks, holdup->preempted_ticks, holdup->end_uptime);
}

bool kymo_put_floor(struct kymo_stream_writer *writer, enum kymo_holdup_kind kind,
                    struct kymo_holdup_summary summary)
{
    return kind == KYMO_RECENT_STALLS ||
           KYMO_PUT_NOTE(writer, KYMO_NOTE_FLOOR, kind, (uint64_t)summary.floor << KYMO_FLOOR_SHIFT,
                         summary.count);
}
