#include "host/decode/lane.h"

#include "host/decode/implied.h"

void lane_init(struct lane *lane, const struct recording *recording, uint32_t processor,
               struct item_reader *reader, struct diagnostics *diagnostics)
{
    dating_init(&lane->dating, recording, processor, reader, diagnostics);
    lane->cursor = lane->dating.ahead;
}

/* A stretch is empty where a span begins with an anchor. False if the stream cannot be read. */
static bool ensure_stretch(struct lane *lane)
{
    for (unsigned tries = 0; lane->stretch.items == 0; tries++) {
        if (tries == 2)
            return false;
        date_stretch(&lane->dating, &lane->cursor, &lane->stretch);
        lane->ticks = 0;
        lane->last_time = lane->stretch.start_time;
    }
    return true;
}

/* This is a hot loop. `repair` is NULL in its usual copy. */
static inline __attribute__((always_inline)) void decode_items(struct lane *lane,
                                                               const uint8_t *bytes, size_t count,
                                                               struct event *out,
                                                               struct repair *repair)
{
    const struct item_format format = lane->dating.recording->format;
    const struct dialect *dialect = &lane->dating.recording->dialect;
    const uint16_t processor = (uint16_t)lane->dating.processor;
    const uint64_t start_ns = lane->stretch.start_ns;
    const tick_scale scale = lane->stretch.scale;
    uint32_t last_time = lane->last_time;
    uint64_t last_ns = lane->last_ns;
    int64_t ticks = lane->ticks;

    for (; count > 0; count--, bytes += format.size, out++) {
        struct item item = item_at(format, bytes);
        kymo_event number = kymo_word_event(item.word);
        uint8_t role = dialect->roles[number];

        if (__builtin_expect(dialect->has_time[number], true)) {
            uint32_t gap = (kymo_word_time(item.word) - last_time) & KYMO_TIME_MASK;

            last_time = kymo_word_time(item.word);
            ticks += repair != NULL ? repaired_gap(repair, gap, role, item.data) : gap;
        }

        uint64_t ns =
            start_ns + scale_ticks(repair != NULL && ticks < 0 ? 0 : (uint64_t)ticks, scale);

        last_ns = ns > last_ns ? ns : last_ns;
        *out = (struct event){last_ns, item.data, (uint16_t)number, processor, role, false};
    }
    lane->last_time = last_time;
    lane->last_ns = last_ns;
    lane->ticks = ticks;
}

static struct event implied_event(const struct lane *lane, enum role role, uint64_t data,
                                  bool borders_gap)
{
    return (struct event){lane->last_ns, data,
                          EVENT_IMPLIED, (uint16_t)lane->dating.processor,
                          (uint8_t)role, borders_gap};
}

/* The time that the item at `bytes` will get. A span begins no later than its first event. */
static uint64_t time_of_next(const struct lane *lane, const uint8_t *bytes)
{
    const struct recording *recording = lane->dating.recording;
    uint32_t word = item_word(recording->format, bytes);
    uint32_t gap = recording->dialect.has_time[kymo_word_event(word)]
                       ? (kymo_word_time(word) - lane->last_time) & KYMO_TIME_MASK
                       : 0;

    return lane->stretch.start_ns + scale_ticks((uint64_t)lane->ticks + gap, lane->stretch.scale);
}

static size_t begin_span(struct lane *lane, struct event *out)
{
    const uint8_t *bytes;
    uint64_t lost = 0;
    bool after_gap = false;
    size_t implied = 0;

    while (item_cursor_peek(&lane->cursor, &bytes) == 0 &&
           item_cursor_cross_gap(&lane->cursor, &lost))
        after_gap = true;
    if (item_cursor_peek(&lane->cursor, &bytes) != 0 && ensure_stretch(lane) &&
        item_cursor_peek(&lane->cursor, &bytes) != 0) {
        uint64_t ns = time_of_next(lane, bytes);

        lane->last_ns = ns > lane->last_ns ? ns : lane->last_ns;
        implied = find_implied_events(lane->dating.recording, &lane->cursor, out + 1);
    }
    out[0] = implied_event(lane, ROLE_SPAN_BEGIN, lost, after_gap);
    for (size_t i = 1; i <= implied; i++)
        out[i] = implied_event(lane, out[i].role, out[i].data, false);
    lane->in_span = true;
    return 1 + implied;
}

static size_t continue_span(struct lane *lane, struct event *out, size_t room)
{
    const uint8_t *bytes;
    size_t count = item_cursor_peek(&lane->cursor, &bytes);

    /* Looking ahead may reuse the window that `bytes` is in. */
    if (count != 0 && lane->stretch.items == 0)
        count = ensure_stretch(lane) ? item_cursor_peek(&lane->cursor, &bytes) : 0;
    if (count == 0) {
        lane->in_span = false;
        lane->has_ended = !lane->cursor.current.follows_gap;
        out[0] = implied_event(lane, ROLE_SPAN_END, 0, !lane->has_ended);
        return 1;
    }
    count = count < room ? count : room;
    count = count < lane->stretch.items ? count : (size_t)lane->stretch.items;
    if (lane->stretch.needs_repair)
        decode_items(lane, bytes, count, out, &lane->stretch.repair);
    else
        decode_items(lane, bytes, count, out, NULL);
    lane->stretch.items -= count;
    item_cursor_skip(&lane->cursor, count);
    return count;
}

size_t lane_fill(struct lane *lane)
{
    size_t count = 0;

    while (!lane->has_ended && count + 1 + IMPLIED_EVENTS_MAX <= LANE_EVENTS) {
        count += lane->in_span ? continue_span(lane, lane->events + count, LANE_EVENTS - count)
                               : begin_span(lane, lane->events + count);
    }
    return count;
}
