/*
 * - Two anchors and the counter differ by under 1/256 of a wrap: Steps at the later anchor, never
 *   backwards.
 * - Uptime is ahead by whole wraps, to within 1/64 of one: Adds them to the longest gap: a long
 *   silence.
 * - Uptime is ahead by another amount: Shares it among the idle gaps, or with none, gives it to the
 *   longest: the counter stopped.
 * - The counter is ahead by whole wraps, and gaps are nearly a wrap: Holds the time in those gaps:
 *   the counter stepped back.
 * - The counter is ahead by another amount: Scales the stretch to fit.
 * - Uptime goes back: Goes on by the counter.
 * - Events between losses have no anchor: Continues from their neighbours.
 * - A processor has no anchor at all: Starts its times at zero.
 */
#include "host/decode/cpu_stream.h"

#include "host/util/time_range.h"

#define IMPLIED_EVENTS_MAX 16u

_Static_assert(1 + IMPLIED_EVENTS_MAX <= CPU_BATCH_EVENTS / 4,
               "a batch keeps room to begin a span");

void cpu_stream_init(struct cpu_stream *cpu, const struct recording *recording, uint32_t processor,
                     struct item_reader *reader, unsigned unwanted_traits)
{
    item_cursor_init(&cpu->cursor, &recording->processors[processor].extents, &recording->spill,
                     reader);
    cpu->timestamper =
        (struct timestamper){recording, reader->diagnostics, processor, .ahead = cpu->cursor};
    cpu->unwanted_traits = unwanted_traits;
    for (size_t i = 0; i < CPU_BATCH_EVENTS; i++)
        cpu->events[i].processor = (uint16_t)processor;
}

void cpu_stream_resume(struct cpu_stream *cpu)
{
    struct item_cursor *cursor = &cpu->cursor;
    const uint8_t *bytes;

    item_cursor_init(cursor, cursor->list, cursor->spill, cursor->reader);
    cpu->timestamper.ahead = *cursor;
    cpu->timestamper.resumes = cpu->in_span && item_cursor_peek(cursor, &bytes) != 0;
    cpu->has_ended = false;
}

/* An interval is empty if a span begins with an anchor. False if the stream cannot be read. */
static bool ensure_interval(struct cpu_stream *cpu)
{
    for (unsigned tries = 0; cpu->interval.items == 0; tries++) {
        if (tries == 2)
            return false;
        next_interval(&cpu->timestamper, &cpu->cursor, &cpu->interval);
        cpu->ticks = 0;
        cpu->last_time = cpu->interval.start_time;
    }
    return true;
}

static uint64_t time_now(const struct cpu_stream *cpu)
{
    return cpu->interval.start_ns +
           scale_ticks(cpu->ticks > 0 ? (uint64_t)cpu->ticks : 0, cpu->interval.scale);
}

static bool fits_hot_loop(const struct cpu_stream *cpu)
{
    return !cpu->interval.needs_repair && !cpu->interval.steps_back &&
           time_now(cpu) >= cpu->last_ns && cpu->interval.scale >> (32 + KYMO_EVENT_BITS) == 0 &&
           cpu->ticks >> (63 - KYMO_EVENT_BITS) == 0;
}

/* The hot loop, for times that only rise. Returns the end of the events that it wrote. */
ALWAYS_INLINE struct event *decode_items(struct item_format format, struct cpu_stream *cpu,
                                         const uint8_t *bytes, size_t count, struct event *out)
{
    const struct dialect *dialect = &cpu->timestamper.recording->dialect;
    const uint8_t *end = bytes + count * format.size;
    const uint64_t start_ns = cpu->interval.start_ns;
    const unsigned unwanted = cpu->unwanted_traits;
    /* Ticks stay shifted as in the word. The scale makes up the rest of a 64-bit shift. */
    const uint64_t scale = cpu->interval.scale << (32 - KYMO_EVENT_BITS);
    uint32_t last_time = cpu->last_time << KYMO_EVENT_BITS;
    uint64_t ticks = (uint64_t)cpu->ticks << KYMO_EVENT_BITS;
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
        /* A branch here would be mispredicted half of the time. */
        out += (own_traits & unwanted) == 0;
    }
    cpu->last_time = last_time >> KYMO_EVENT_BITS;
    cpu->ticks = (int64_t)(ticks >> KYMO_EVENT_BITS);
    cpu->last_ns = time_now(cpu);
    cpu->batch_traits |= traits;
    return out;
}

/* The same for an interval with a repair, a time that would go back, or a counter under 1 MHz. */
static struct event *decode_slowly(struct cpu_stream *cpu, const uint8_t *bytes, size_t count,
                                   struct event *out)
{
    const struct recording *recording = cpu->timestamper.recording;

    for (; count > 0; count--, bytes += recording->format.size) {
        struct item item = item_at(recording->format, bytes);
        struct event_kind kind = kind_of(&recording->dialect, item.word);

        if ((kind.traits & TRAIT_TIMELESS) == 0) {
            uint32_t delta = counter_delta(cpu->last_time, kymo_word_time(item.word));

            cpu->last_time = kymo_word_time(item.word);
            cpu->ticks += cpu->interval.needs_repair
                              ? repaired_delta(&cpu->interval.repair, delta, kind.role, item.data)
                              : delta;
            if (cpu->interval.steps_back)
                cpu->ticks %= KYMO_TIME_WRAP;
        }
        cpu->last_ns = later_of(cpu->last_ns, time_now(cpu));
        cpu->batch_traits |= kind.traits;
        out->kind = kind;
        out->ns = cpu->last_ns;
        out->data = item.data;
        out += (kind.traits & cpu->unwanted_traits) == 0;
    }
    return out;
}

/* Makes an event that is not in the stream. */
static void imply(struct cpu_stream *cpu, struct event *out, enum role role, uint64_t data)
{
    out->ns = cpu->last_ns;
    out->data = data;
    out->kind = (struct event_kind){EVENT_IMPLIED, (uint8_t)role, TRAIT_SHARED};
    out->borders_gap = false;
    cpu->batch_traits |= TRAIT_SHARED;
}

static enum role role_of(const struct cpu_stream *cpu, struct item item)
{
    return kind_of(&cpu->timestamper.recording->dialect, item.word).role;
}

/* A first switch-out shows which thread was running, and unmatched exits show open interrupts. */
static size_t find_running_thread(struct cpu_stream *cpu, struct item_cursor *cursor,
                                  struct event *out)
{
    size_t count = 0;
    uint64_t entered = 0;
    uint64_t unmatched_exits = 0;
    struct item item;

    while (item_cursor_next(cursor, &item)) {
        enum role role = role_of(cpu, item);

        if (role == ROLE_SWITCH_OUT)
            imply(cpu, &out[count++], ROLE_ALREADY_RUNNING, item.data);
        if (role == ROLE_SWITCH_OUT || role == ROLE_SWITCH_IN || role == ROLE_THREAD_BEGIN)
            break;
        if (role == ROLE_INTERRUPT_ENTRY)
            entered++;
        else if (role == ROLE_INTERRUPT_EXIT && entered > 0)
            entered--;
        else if (role == ROLE_INTERRUPT_EXIT)
            unmatched_exits++;
    }
    for (; unmatched_exits > 0 && count < IMPLIED_EVENTS_MAX; unmatched_exits--)
        imply(cpu, &out[count++], ROLE_INTERRUPT_ENTRY, 0);
    return count;
}

/* Infers the run that a writer's mark repeats, if one follows at `cursor`. */
static size_t find_repeated_run(struct cpu_stream *cpu, struct item_cursor *cursor,
                                struct event *out)
{
    struct item task;
    struct item run;

    if (!item_cursor_next(cursor, &task) || !item_cursor_next(cursor, &run) ||
        role_of(cpu, run) != ROLE_RUN_CONTINUES)
        return 0;
    imply(cpu, &out[0], ROLE_RUN_TASK, task.data);
    imply(cpu, &out[1], ROLE_RUN_CONTINUES, run.data);
    return 2;
}

/* If the first mark of a writer is a repeat, the events before it are that writer's too. */
static size_t find_writer(struct cpu_stream *cpu, struct item_cursor *cursor, struct event *out)
{
    size_t count = 1;
    bool saw_hook = false;
    struct item item;

    while (item_cursor_next(cursor, &item)) {
        enum role role = role_of(cpu, item);

        if (role == ROLE_WRITER_ARRIVES || role == ROLE_WRITER_RESUMES)
            return 0;
        if (role == ROLE_WRITER_STAYS) {
            imply(cpu, &out[0], ROLE_WRITER_ARRIVES, item.data);
            return saw_hook ? count : count + find_repeated_run(cpu, cursor, out + 1);
        }
        if (role == ROLE_RUN_END && !saw_hook)
            imply(cpu, &out[count++], ROLE_RUN_CONTINUES, item.data);
        saw_hook |= role == ROLE_RUN_END || role == ROLE_RUN_BEGIN || role == ROLE_IDLE ||
                    role == ROLE_LEAN_SWITCH || role == ROLE_LEAN_LEAVE;
    }
    return 0;
}

/* Returns the time that the item at `bytes` will get. A span begins no later than that. */
static uint64_t time_of_next(const struct cpu_stream *cpu, const uint8_t *bytes)
{
    const struct recording *recording = cpu->timestamper.recording;
    uint32_t word = item_word(recording->format, bytes);
    uint32_t delta = (kind_of(&recording->dialect, word).traits & TRAIT_TIMELESS) == 0
                         ? counter_delta(cpu->last_time, kymo_word_time(word))
                         : 0;

    return cpu->interval.start_ns + scale_ticks((uint64_t)cpu->ticks + delta, cpu->interval.scale);
}

/* The state at the start of a span was lost, so it is inferred from the events that follow. */
static size_t begin_span(struct cpu_stream *cpu, struct event *out)
{
    const uint8_t *bytes;
    uint64_t lost = 0;
    bool after_gap = false;
    size_t count = 0;

    while (item_cursor_peek(&cpu->cursor, &bytes) == 0 &&
           item_cursor_cross_gap(&cpu->cursor, &lost))
        after_gap = true;
    if (item_cursor_peek(&cpu->cursor, &bytes) != 0 && ensure_interval(cpu) &&
        item_cursor_peek(&cpu->cursor, &bytes) != 0) {
        struct item_cursor ahead = cpu->cursor;

        cpu->last_ns = later_of(cpu->last_ns, time_of_next(cpu, bytes));
        count = cpu->timestamper.recording->is_kymo ? find_writer(cpu, &ahead, out + 1)
                                                    : find_running_thread(cpu, &ahead, out + 1);
    }
    imply(cpu, out, ROLE_SPAN_BEGIN, lost);
    out->borders_gap = after_gap;
    cpu->in_span = true;
    return 1 + count;
}

static size_t imply_missed_time(struct cpu_stream *cpu, struct event *out)
{
    struct interval *interval = &cpu->interval;

    cpu->last_ns = later_of(cpu->last_ns, interval->end_ns);
    imply(cpu, out, ROLE_COUNTER_MISSED,
          scale_ticks(interval->repair.missed_in_place, interval->scale));
    interval->repair.missed_in_place = 0;
    return 1;
}

static size_t continue_span(struct cpu_stream *cpu, struct event *out, size_t room)
{
    if (cpu->interval.items == 0 && cpu->interval.repair.missed_in_place != 0)
        return imply_missed_time(cpu, out);

    const uint8_t *bytes;
    size_t count = item_cursor_peek(&cpu->cursor, &bytes);

    /* Looking ahead may reuse the window that `bytes` is in. */
    if (count != 0 && cpu->interval.items == 0)
        count = ensure_interval(cpu) ? item_cursor_peek(&cpu->cursor, &bytes) : 0;
    if (count == 0) {
        cpu->has_ended = !cpu->cursor.current.follows_gap;
        /* A live stream has only paused, so its span goes on. */
        if (cpu->has_ended && cpu->timestamper.recording->is_live)
            return 0;
        cpu->in_span = false;
        imply(cpu, out, ROLE_SPAN_END, 0);
        out->borders_gap = !cpu->has_ended;
        return 1;
    }
    count = count < room ? count : room;
    count = count < cpu->interval.items ? count : (size_t)cpu->interval.items;

    const struct event *end =
        !fits_hot_loop(cpu)
            ? decode_slowly(cpu, bytes, count, out)
            : WITH_FORMAT(cpu->timestamper.recording->format, decode_items, cpu, bytes, count, out);

    cpu->interval.items -= count;
    item_cursor_skip(&cpu->cursor, count);
    return (size_t)(end - out);
}

#define LEAN_STEP_EVENTS 32u

_Static_assert(LEAN_STEP_EVENTS *LEAN_GROWTH + 2 * LEAN_LEVELS <= CPU_BATCH_EVENTS / 4 &&
                   1 + IMPLIED_EVENTS_MAX <= LEAN_STEP_EVENTS,
               "a batch keeps room for a step");

static size_t take_lean_step(struct cpu_stream *cpu, struct event *out)
{
    struct event events[LEAN_STEP_EVENTS];

    for (size_t i = 0; i < LEAN_STEP_EVENTS; i++)
        events[i] = (struct event){.processor = out->processor};
    if (!cpu->in_span)
        cpu->lean.depth = 0;

    size_t count =
        cpu->in_span ? continue_span(cpu, events, LEAN_STEP_EVENTS) : begin_span(cpu, events);

    return (size_t)(expand_lean_events(&cpu->lean, cpu->timestamper.recording, events, count, out) -
                    out);
}

size_t cpu_stream_fill(struct cpu_stream *cpu)
{
    size_t count = 0;

    cpu->batch_traits = 0;
    while (!cpu->has_ended && count < CPU_BATCH_EVENTS - CPU_BATCH_EVENTS / 4) {
        count += cpu->timestamper.recording->metadata.is_lean
                     ? take_lean_step(cpu, cpu->events + count)
                 : cpu->in_span ? continue_span(cpu, cpu->events + count, CPU_BATCH_EVENTS - count)
                                : begin_span(cpu, cpu->events + count);
    }

    const struct event *shared = cpu->events;

    while ((cpu->batch_traits & TRAIT_SHARED) && (shared->traits & TRAIT_SHARED) == 0)
        shared++;
    cpu->next = cpu->events;
    cpu->end = cpu->events + count;
    cpu->local_until_ns = count == 0                         ? UINT64_MAX
                          : cpu->batch_traits & TRAIT_SHARED ? shared->ns
                                                             : cpu->events[count - 1].ns;
    return count;
}
