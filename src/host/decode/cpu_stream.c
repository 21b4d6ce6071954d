#include "host/decode/cpu_stream.h"

#include "host/decode/implied.h"

_Static_assert(1 + IMPLIED_EVENTS_MAX <= LANE_EVENTS / 4, "a batch keeps room to begin a span");

void lane_init(struct lane *lane, const struct recording *recording, uint32_t processor,
               struct item_reader *reader, struct diagnostics *diagnostics)
{
    dating_init(&lane->dating, recording, processor, reader, diagnostics);
    lane->cursor = lane->dating.ahead;
    for (size_t i = 0; i < LANE_EVENTS; i++)
        lane->events[i].processor = (uint16_t)processor;
}

void lane_resume(struct lane *lane)
{
    struct item_cursor *cursor = &lane->cursor;
    const uint8_t *bytes;

    item_cursor_init(cursor, cursor->list, cursor->spill, cursor->reader);
    lane->dating.ahead = *cursor;
    lane->dating.resumes = lane->in_span && item_cursor_peek(cursor, &bytes) != 0;
    lane->has_ended = false;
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

static uint64_t time_now(const struct lane *lane)
{
    return lane->stretch.start_ns +
           scale_ticks(lane->ticks > 0 ? (uint64_t)lane->ticks : 0, lane->stretch.scale);
}

static bool fits_hot_loop(const struct lane *lane)
{
    return !lane->stretch.needs_repair && !lane->stretch.steps_back &&
           time_now(lane) >= lane->last_ns && lane->stretch.scale >> (32 + KYMO_EVENT_BITS) == 0 &&
           lane->ticks >> (63 - KYMO_EVENT_BITS) == 0;
}

/* Both return the end of what they wrote. This one is the hot loop, for times that only rise. */
ALWAYS_INLINE struct event *decode_items(struct item_format format, struct lane *lane,
                                         const uint8_t *bytes, size_t count, struct event *out)
{
    const struct dialect *dialect = &lane->dating.recording->dialect;
    const uint8_t *end = bytes + count * format.size;
    const uint64_t start_ns = lane->stretch.start_ns;
    const unsigned unwanted = lane->unwanted_traits;
    /* Times stay in the top bits of the word, and the scale makes up the rest of 64. */
    const uint64_t scale = lane->stretch.scale << (32 - KYMO_EVENT_BITS);
    uint32_t last_time = lane->last_time << KYMO_EVENT_BITS;
    uint64_t ticks = (uint64_t)lane->ticks << KYMO_EVENT_BITS;
    unsigned traits = 0;

#pragma GCC unroll 4
    for (; bytes != end; bytes += format.size) {
        uint32_t word = item_word(format, bytes);
        const struct event_kind *kind = &dialect->kinds[kymo_word_event(word)];
        unsigned own_traits = kind->traits;

        if (__builtin_expect((own_traits & TRAIT_TIMELESS) == 0, true)) {
            ticks += word - kymo_word_event(word) - last_time;
            last_time = word - kymo_word_event(word);
        }
        traits |= own_traits;
        out->kind = *kind;
        out->ns = start_ns + (uint64_t)((__uint128_t)ticks * scale >> 64);
        out->data = item_data(format, bytes);
        /* Without a branch, which would be guessed wrong half of the time. */
        out += (own_traits & unwanted) == 0;
    }
    lane->last_time = last_time >> KYMO_EVENT_BITS;
    lane->ticks = (int64_t)(ticks >> KYMO_EVENT_BITS);
    lane->last_ns = time_now(lane);
    lane->batch_traits |= traits;
    return out;
}

/* For a stretch with a repair, for holding time where it would go back, and for counters under 1
 * MHz. */
static struct event *decode_carefully(struct lane *lane, const uint8_t *bytes, size_t count,
                                      struct event *out)
{
    const struct recording *recording = lane->dating.recording;

    for (; count > 0; count--, bytes += recording->format.size) {
        struct item item = item_at(recording->format, bytes);
        struct event_kind kind = kind_of(&recording->dialect, item.word);

        if ((kind.traits & TRAIT_TIMELESS) == 0) {
            uint32_t gap = (kymo_word_time(item.word) - lane->last_time) & KYMO_TIME_MASK;

            lane->last_time = kymo_word_time(item.word);
            lane->ticks += lane->stretch.needs_repair
                               ? repaired_gap(&lane->stretch.repair, gap, kind.role, item.data)
                               : gap;
            if (lane->stretch.steps_back)
                lane->ticks %= KYMO_TIME_WRAP;
        }
        if (time_now(lane) > lane->last_ns)
            lane->last_ns = time_now(lane);
        lane->batch_traits |= kind.traits;
        out->kind = kind;
        out->ns = lane->last_ns;
        out->data = item.data;
        out += (kind.traits & lane->unwanted_traits) == 0;
    }
    return out;
}

static void imply(struct lane *lane, struct event *out, enum role role, uint64_t data,
                  bool borders_gap)
{
    out->ns = lane->last_ns;
    out->data = data;
    out->kind = (struct event_kind){EVENT_IMPLIED, (uint8_t)role, TRAIT_SHARED};
    out->borders_gap = borders_gap;
    lane->batch_traits |= TRAIT_SHARED;
}

/* The time that the item at `bytes` will get. A span begins no later than its first event. */
static uint64_t time_of_next(const struct lane *lane, const uint8_t *bytes)
{
    const struct recording *recording = lane->dating.recording;
    uint32_t word = item_word(recording->format, bytes);
    uint32_t gap = (kind_of(&recording->dialect, word).traits & TRAIT_TIMELESS) == 0
                       ? (kymo_word_time(word) - lane->last_time) & KYMO_TIME_MASK
                       : 0;

    return lane->stretch.start_ns + scale_ticks((uint64_t)lane->ticks + gap, lane->stretch.scale);
}

static size_t begin_span(struct lane *lane, struct event *out)
{
    const uint8_t *bytes;
    uint64_t lost = 0;
    bool after_gap = false;
    struct implied_event implied[IMPLIED_EVENTS_MAX];
    size_t count = 0;

    while (item_cursor_peek(&lane->cursor, &bytes) == 0 &&
           item_cursor_cross_gap(&lane->cursor, &lost))
        after_gap = true;
    if (item_cursor_peek(&lane->cursor, &bytes) != 0 && ensure_stretch(lane) &&
        item_cursor_peek(&lane->cursor, &bytes) != 0) {
        uint64_t ns = time_of_next(lane, bytes);

        lane->last_ns = ns > lane->last_ns ? ns : lane->last_ns;
        count = find_implied_events(lane->dating.recording, &lane->cursor, implied);
    }
    imply(lane, out, ROLE_SPAN_BEGIN, lost, after_gap);
    for (size_t i = 0; i < count; i++)
        imply(lane, &out[1 + i], implied[i].role, implied[i].data, false);
    lane->in_span = true;
    return 1 + count;
}

static size_t tell_of_missed_time(struct lane *lane, struct event *out)
{
    struct stretch *stretch = &lane->stretch;

    lane->last_ns = stretch->end_ns > lane->last_ns ? stretch->end_ns : lane->last_ns;
    imply(lane, out, ROLE_COUNTER_MISSED,
          scale_ticks(stretch->repair.missed_in_place, stretch->scale), false);
    stretch->repair.missed_in_place = 0;
    return 1;
}

static size_t continue_span(struct lane *lane, struct event *out, size_t room)
{
    if (lane->stretch.items == 0 && lane->stretch.repair.missed_in_place != 0)
        return tell_of_missed_time(lane, out);

    const uint8_t *bytes;
    size_t count = item_cursor_peek(&lane->cursor, &bytes);

    /* Looking ahead may reuse the window that `bytes` is in. */
    if (count != 0 && lane->stretch.items == 0)
        count = ensure_stretch(lane) ? item_cursor_peek(&lane->cursor, &bytes) : 0;
    if (count == 0) {
        lane->has_ended = !lane->cursor.current.follows_gap;
        if (lane->has_ended && lane->is_live)
            return 0;
        lane->in_span = false;
        imply(lane, out, ROLE_SPAN_END, 0, !lane->has_ended);
        return 1;
    }
    count = count < room ? count : room;
    count = count < lane->stretch.items ? count : (size_t)lane->stretch.items;

    const struct event *end =
        !fits_hot_loop(lane)
            ? decode_carefully(lane, bytes, count, out)
            : WITH_FORMAT(lane->dating.recording->format, decode_items, lane, bytes, count, out);

    lane->stretch.items -= count;
    item_cursor_skip(&lane->cursor, count);
    return (size_t)(end - out);
}

size_t lane_fill(struct lane *lane)
{
    size_t count = 0;

    lane->batch_traits = 0;
    while (!lane->has_ended && count < LANE_EVENTS - LANE_EVENTS / 4) {
        count += lane->in_span ? continue_span(lane, lane->events + count, LANE_EVENTS - count)
                               : begin_span(lane, lane->events + count);
    }

    const struct event *shared = lane->events;

    while ((lane->batch_traits & TRAIT_SHARED) && (shared->traits & TRAIT_SHARED) == 0)
        shared++;
    lane->local_until_ns = count == 0                          ? UINT64_MAX
                           : lane->batch_traits & TRAIT_SHARED ? shared->ns
                                                               : lane->events[count - 1].ns;
    return count;
}
