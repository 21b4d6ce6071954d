/*
 * Recovers the items of an uncompressed dump. Lost digits shift all later items, so after damage
 * the next item may begin at any even bit.
 *
 * kymo's dumps have a checksum for each block, which settles what is intact. RTEMS's have none, so
 * each alignment is scored by how much its items look like the ones before.
 */
#include "host/input/dump.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#define FIRST_BIT (8 * (uint64_t)KYMO_STREAM_PREFIX_SIZE)

/* An alignment is scored by this many items. kymo's first sync record comes within as many. */
#define WINDOW_ITEMS 24u

/* This many items on each side of a loss are dropped, as they may be spliced from two. */
#define GUARD_ITEMS 2u

/* Times that are less than this apart are taken to come from one processor. */
#define NEAR_TICKS (KYMO_TIME_WRAP / 64)

#define UNKNOWN UINT64_MAX

/* Scores are logarithms of the odds that an item is real and not misaligned, in bits. */
enum {
    SCORE_CERTAIN = 10,
    SCORE_SEEN_EVENT = 5,
    SCORE_COMMON_EVENT = 0,
    SCORE_RARE_EVENT = -4,
    SCORE_IMPOSSIBLE = -20,
    SCORE_ALIGNED_END = 20,
    /* Other alignments are tried once the latest items add up to this much against them. */
    DOUBT_LIMIT = 24
};

struct recovery {
    struct blob_reader *bytes;
    struct blob_reader *rows;
    struct blob_writer *out;
    struct diagnostics *problems;
    uint64_t bits;
    bool has_end_marker;
    struct item_format format;
    uint64_t item_bits;
    unsigned version;
    uint64_t last_processor;

    /* By event number in the dump: its number in version 10, its score, and its latest data. */
    uint16_t events[KYMO_EVENT_COUNT];
    int8_t event_scores[KYMO_EVENT_COUNT];
    uint64_t event_data[KYMO_EVENT_COUNT];
    /* The time of the latest item that is almost certainly real, or UNKNOWN. */
    uint64_t trusted_time;

    /* What has been written so far. The processor is UNKNOWN while that is only the header. */
    uint64_t processor;
    uint32_t time;
    kymo_event last_event;
    bool needs_remark;
};

/* The items are intact up to `end`, and again from `resume`. The loss is near `place`. */
struct loss {
    uint64_t end;
    uint64_t resume;
    uint64_t place;
};

static struct item item_at_bit(const struct recovery *recovery, uint64_t bit)
{
    uint8_t padded[ITEM_SIZE_MAX + 1] = {0};
    uint8_t shifted[ITEM_SIZE_MAX];
    const uint8_t *bytes;
    size_t size = blob_peek(recovery->bytes, bit / 8, sizeof padded, &bytes);

    memcpy(padded, bytes, size < sizeof padded ? size : sizeof padded);
    for (size_t i = 0; i < sizeof shifted; i++)
        shifted[i] = (uint8_t)((padded[i] << 8 | padded[i + 1]) >> (8 - bit % 8));
    return item_at(recovery->format, shifted);
}

static void write_item(struct recovery *recovery, struct item item)
{
    uint8_t bytes[ITEM_SIZE_MAX];

    put_item(recovery->format, bytes, item);
    blob_write(recovery->out, bytes, recovery->format.size);
}

static void copy_items(struct recovery *recovery, uint64_t bit, uint64_t end)
{
    for (; bit + recovery->item_bits <= end; bit += recovery->item_bits)
        write_item(recovery, item_at_bit(recovery, bit));
}

static bool read_row(struct blob_reader *rows, uint64_t index, struct row *row)
{
    const uint8_t *bytes;

    if (blob_peek(rows, index * sizeof *row, sizeof *row, &bytes) < sizeof *row)
        return false;
    memcpy(row, bytes, sizeof *row);
    return true;
}

bool next_bad_row(struct blob_reader *rows, uint64_t *index, struct row *row)
{
    while (read_row(rows, (*index)++, row)) {
        if (row->state != ROW_INTACT)
            return true;
    }
    return false;
}

static uint64_t line_at(const struct recovery *recovery, uint64_t bit)
{
    struct row row = {0};
    uint64_t index = 0;

    for (uint64_t left = recovery->rows->blob.size / sizeof row; left > 1; left -= left / 2) {
        if (read_row(recovery->rows, index + left / 2, &row) && row.start <= bit)
            index += left / 2;
    }
    read_row(recovery->rows, index, &row);
    return row.line;
}

/* Returns the end of the first sync record that begins before `limit`, or 0. */
static uint64_t find_sync_record(const struct recovery *recovery, uint64_t bit, uint64_t limit)
{
    const uint64_t size = KYMO_SYNC_ITEMS * recovery->item_bits;

    for (; bit < limit && bit + size <= recovery->bits; bit += 2) {
        if (is_sync(item_at_bit(recovery, bit)))
            return bit + size;
    }
    return 0;
}

/* Returns the end of the block that begins at `bit`, or 0 if its checksum is wrong or missing. */
static uint64_t check_block(const struct recovery *recovery, uint64_t bit)
{
    uint32_t check = KYMO_CHECK_START;

    for (unsigned i = 0; i < KYMO_BLOCK_ITEMS && bit + recovery->item_bits <= recovery->bits; i++) {
        struct item item = item_at_bit(recovery, bit);

        bit += recovery->item_bits;
        if (kymo_word_event(item.word) == KYMO_OWN_SYNC_CHECK)
            return item.data == check ? bit : 0;
        check = kymo_check_item(check, item.word, item.data);
    }
    return 0;
}

/* Copies the intact blocks of one of kymo's dumps. Returns whether the last block is intact. */
static bool recover_blocks(struct recovery *recovery)
{
    for (uint64_t bit = FIRST_BIT, end; bit + recovery->item_bits <= recovery->bits; bit = end) {
        if ((end = check_block(recovery, bit)) != 0) {
            copy_items(recovery, bit, end);
            continue;
        }
        end = find_sync_record(recovery, bit, UINT64_MAX);
        /* The decoder reports that a cut block is unchecked, and refuses a damaged header. */
        if ((end == 0 && !recovery->has_end_marker) || bit == FIRST_BIT) {
            recovery->problems->damaged |= bit == FIRST_BIT;
            copy_items(recovery, bit, recovery->bits);
            return false;
        }
        warn_damage(recovery->problems,
                    "line %" PRIu64 ": the dump is damaged between here and line %" PRIu64
                    ", and that part is left out",
                    line_at(recovery, bit),
                    line_at(recovery, (end != 0 ? end : recovery->bits) - 1));
        if (end == 0)
            return false;
    }
    return true;
}

static kymo_event event_of(const struct recovery *recovery, struct item item)
{
    return recovery->events[kymo_word_event(item.word)];
}

static bool has_time(const struct recovery *recovery, struct item item)
{
    return event_of(recovery, item) > KYMO_LAST_TIMELESS_EVENT;
}

static uint32_t ticks_until(uint64_t time, struct item item)
{
    return (uint32_t)(kymo_word_time(item.word) - time) & KYMO_TIME_MASK;
}

static void read_header(struct recovery *recovery)
{
    static const kymo_event common[] = {
        KYMO_EVENT_THREAD_SWITCH_OUT, KYMO_EVENT_THREAD_STACK_CURRENT, KYMO_EVENT_THREAD_SWITCH_IN,
        KYMO_EVENT_THREAD_CREATE,     KYMO_EVENT_THREAD_START,         KYMO_EVENT_THREAD_BEGIN,
        KYMO_EVENT_INTERRUPT_ENTRY,   KYMO_EVENT_INTERRUPT_EXIT,       KYMO_EVENT_UPTIME_LOW,
        KYMO_EVENT_UPTIME_HIGH,       KYMO_EVENT_FATAL_SOURCE,         KYMO_EVENT_FATAL_CODE,
    };
    unsigned version = recovery->version = item_at_bit(recovery, FIRST_BIT).data == 9 ? 9 : 10;

    memset(recovery->event_scores, SCORE_RARE_EVENT, sizeof recovery->event_scores);
    for (size_t i = 0; i < COUNT_OF(common); i++)
        recovery->event_scores[event_in_version(version, common[i])] = SCORE_COMMON_EVENT;
    for (kymo_event event = 0; event < KYMO_EVENT_COUNT; event++)
        recovery->events[event] = KYMO_EVENT_COUNT;
    for (kymo_event event = 0; event < KYMO_EVENT_COUNT; event++) {
        if (event_in_version(version, event) != KYMO_EVENT_COUNT)
            recovery->events[event_in_version(version, event)] = (uint16_t)event;
    }
    /* Version 9 has these two where version 10 has PER_CPU_OVERFLOW. */
    if (version == 9)
        recovery->events[KYMO_V9_PER_CPU_TAIL] = recovery->events[KYMO_V9_PER_CPU_HEAD] =
            KYMO_EVENT_PER_CPU_OVERFLOW;
    for (uint64_t i = 1; i < 4; i++) {
        struct item item = item_at_bit(recovery, FIRST_BIT + i * recovery->item_bits);

        if (event_of(recovery, item) == KYMO_EVENT_PROCESSOR_MAXIMUM)
            recovery->last_processor = item.data;
    }
}

/* A step of n bits is about 2^(19 - n) times more likely in real items than in random ones. */
static int score_step(uint64_t time, struct item item, int most)
{
    int score = __builtin_clz(ticks_until(time, item) | 1) - 13;

    return score < most ? score : most;
}

/* `time` is that of the item before in the same alignment, or UNKNOWN. It is updated. */
static int score_item(const struct recovery *recovery, uint64_t *time, struct item item)
{
    kymo_event number = kymo_word_event(item.word);
    kymo_event event = event_of(recovery, item);
    uint32_t own_time = kymo_word_time(item.word);

    if (event == KYMO_EVENT_THREAD_NAME && (own_time == *time || own_time == 0))
        return SCORE_CERTAIN;
    if (event == KYMO_EVENT_THREAD_NAME || (event == KYMO_EVENT_THREAD_ID && own_time != 0))
        return SCORE_IMPOSSIBLE / 2;
    if (event == KYMO_EVENT_PROCESSOR && own_time == 0 && item.data <= recovery->last_processor)
        return SCORE_CERTAIN;
    /* The other events without a time belong to the header, where no item has one. */
    if (!has_time(recovery, item))
        return own_time == 0 && event != KYMO_EVENT_EMPTY && event != KYMO_EVENT_PROCESSOR &&
                       (event == KYMO_EVENT_PER_CPU_OVERFLOW || event == KYMO_EVENT_THREAD_ID ||
                        (*time == UNKNOWN && recovery->processor == UNKNOWN))
                   ? SCORE_SEEN_EVENT
                   : SCORE_IMPOSSIBLE;

    int score = (int)recovery->event_scores[number];
    /* Misaligned items repeat as real ones do, so a short step from one proves less. */
    int most = score == SCORE_RARE_EVENT ? 0 : recovery->trusted_time == UNKNOWN ? 4 : 2;
    int from_previous = *time == UNKNOWN ? 0 : score_step(*time, item, most);
    int from_trusted = recovery->trusted_time == UNKNOWN
                           ? from_previous
                           : score_step(recovery->trusted_time, item, INT_MAX);

    if (score == SCORE_SEEN_EVENT)
        score += (item.data ^ recovery->event_data[number]) >> 16 == 0 ? 3 : -3;
    *time = own_time;
    /* A time near zero is more likely a small number from the data of another item. */
    if (((own_time + 16) & KYMO_TIME_MASK) < 32)
        return score + SCORE_IMPOSSIBLE / 2;
    return score + (from_previous > from_trusted ? from_previous : from_trusted);
}

static void learn_item(struct recovery *recovery, struct item item)
{
    recovery->event_scores[kymo_word_event(item.word)] = SCORE_SEEN_EVENT;
    recovery->event_data[kymo_word_event(item.word)] = item.data;
    if (has_time(recovery, item) &&
        (recovery->trusted_time == UNKNOWN ||
         ticks_until(recovery->trusted_time, item) < KYMO_TIME_WRAP / 2))
        recovery->trusted_time = kymo_word_time(item.word);
}

/* Up to four bits at the end of a dump only fill its last digit. */
static bool is_aligned_with_end(const struct recovery *recovery, uint64_t bit)
{
    return bit <= recovery->bits && (recovery->bits - bit) % recovery->item_bits < BITS_PER_DIGIT;
}

static int score_alignment(const struct recovery *recovery, uint64_t bit, uint64_t limit)
{
    uint64_t time = UNKNOWN;
    int score = 0;

    for (unsigned i = 0; i < WINDOW_ITEMS; i++, bit += recovery->item_bits) {
        if (bit + recovery->item_bits > limit)
            return score + (recovery->has_end_marker && limit == recovery->bits &&
                            is_aligned_with_end(recovery, bit)) *
                               SCORE_ALIGNED_END;
        score += score_item(recovery, &time, item_at_bit(recovery, bit));
    }
    return score;
}

/* Returns where the first item from `bit` on most likely begins, and gives that score. */
static uint64_t find_alignment(const struct recovery *recovery, uint64_t bit, uint64_t limit,
                               int *best_score)
{
    uint64_t best = bit;

    *best_score = INT_MIN;
    for (uint64_t start = bit; start < bit + recovery->item_bits; start += 2) {
        int score = score_alignment(recovery, start, limit);

        if (score > *best_score) {
            best = start;
            *best_score = score;
        }
    }
    return best;
}

/* The items from `start` look real up to `trusted`, and later ones are aligned with `other`. */
static struct loss locate_loss(const struct recovery *recovery, uint64_t start, uint64_t trusted,
                               uint64_t other, uint64_t limit)
{
    const uint64_t size = recovery->item_bits;
    const uint64_t guard = GUARD_ITEMS * size;
    uint64_t back = (other - start) / size < WINDOW_ITEMS ? (other - start) / size : WINDOW_ITEMS;
    uint64_t place = other - back * size;
    uint64_t time = UNKNOWN;
    int sum = 0;

    /* The new alignment begins after the last point at which its items add up to nothing. */
    for (uint64_t bit = place; bit < other + WINDOW_ITEMS / 2 * size && bit + size <= limit;
         bit += size) {
        if ((sum += score_item(recovery, &time, item_at_bit(recovery, bit))) <= 0) {
            sum = 0;
            place = bit + size;
            time = UNKNOWN;
        }
    }

    uint64_t end = trusted < place ? trusted : place;

    return (struct loss){end - start > guard ? end - guard : start,
                         (place > other ? place : other) + guard, (trusted + place) / 2};
}

/* Looks for lost digits between `start` and `limit`. Without any, `place` is 0. */
static struct loss find_loss(struct recovery *recovery, uint64_t start, uint64_t limit)
{
    const uint64_t size = recovery->item_bits;
    const bool has_bad_end = recovery->has_end_marker && limit == recovery->bits &&
                             !is_aligned_with_end(recovery, start);
    uint64_t trusted = start;
    uint64_t time = UNKNOWN;
    int doubt = 0;

    for (uint64_t bit = start; bit + size <= limit; bit += size) {
        /* A loss shows only some items after its place, so learning stays a window behind. */
        if (bit >= start + WINDOW_ITEMS * size)
            learn_item(recovery, item_at_bit(recovery, bit - WINDOW_ITEMS * size));

        int own_score = score_item(recovery, &time, item_at_bit(recovery, bit));

        if (own_score >= SCORE_CERTAIN)
            recovery->trusted_time = time;
        doubt -= own_score;
        if (doubt > 0 && doubt < DOUBT_LIMIT && bit + 2 * size <= limit)
            continue;
        if (doubt > 0) {
            int score;
            uint64_t other = find_alignment(recovery, trusted, limit, &score);
            uint64_t items = (limit - trusted) / size;
            int margin = 12 + 2 * (int)(items < WINDOW_ITEMS ? items : WINDOW_ITEMS);

            if (score > 0 && score > score_alignment(recovery, trusted, limit) + margin)
                return locate_loss(recovery, start, trusted, other, limit);
            if (has_bad_end && items < WINDOW_ITEMS)
                break;
        }
        doubt = 0;
        trusted = bit + size;
    }
    if (!has_bad_end)
        return (struct loss){limit, limit, 0};
    /* The loss is too near the end for any other alignment to stand out. */
    return (struct loss){trusted - start > GUARD_ITEMS * size ? trusted - GUARD_ITEMS * size
                                                              : start,
                         limit, trusted};
}

/*
 * Damage may have taken a PROCESSOR item. A dump has its processors in order, so the next such item
 * and the times usually tell whose the items from `bit` are. If they do not, it returns their end.
 */
static uint64_t find_processor(struct recovery *recovery, uint64_t bit, uint64_t end)
{
    const uint64_t size = recovery->item_bits;
    uint64_t next =
        recovery->has_end_marker && end == recovery->bits ? recovery->last_processor + 1 : UNKNOWN;
    uint64_t chunk_end = bit;
    struct item last = {0};
    bool continues_previous = false;

    for (; chunk_end + size <= end; chunk_end += size) {
        struct item item = item_at_bit(recovery, chunk_end);

        if (event_of(recovery, item) == KYMO_EVENT_PROCESSOR) {
            next = item.data;
            break;
        }
        if (last.word == 0)
            continues_previous = ticks_until(recovery->time, item) < NEAR_TICKS;
        last = has_time(recovery, item) ? item : last;
    }

    bool is_later =
        next != UNKNOWN && next > recovery->processor && next <= recovery->last_processor + 1;

    /* Version 9 has one chunk for each processor, and a fatal error ends a processor's last. */
    if (is_later && (recovery->version == 9 || next > recovery->last_processor ||
                     event_of(recovery, last) == KYMO_EVENT_FATAL_CODE))
        recovery->processor = next - 1;
    else if (next == recovery->processor || continues_previous)
        return bit;
    else if (is_later && ticks_until(kymo_word_time(last.word),
                                     item_at_bit(recovery, chunk_end + size)) < NEAR_TICKS)
        recovery->processor = next;
    else
        return chunk_end;
    return bit;
}

static void write_remark(struct recovery *recovery)
{
    kymo_event overflow = event_in_version(recovery->version, KYMO_EVENT_PER_CPU_OVERFLOW);

    recovery->processor = recovery->processor != UNKNOWN ? recovery->processor : 0;
    write_item(recovery, (struct item){event_in_version(recovery->version, KYMO_EVENT_PROCESSOR),
                                       recovery->processor});
    write_item(recovery, (struct item){kymo_item_word(overflow, REMARK_DAMAGE), 0});
    recovery->needs_remark = false;
}

static void write_items(struct recovery *recovery, uint64_t bit, uint64_t end)
{
    if (recovery->needs_remark && recovery->processor < recovery->last_processor)
        bit = find_processor(recovery, bit, end);
    for (; bit + recovery->item_bits <= end; bit += recovery->item_bits) {
        struct item item = item_at_bit(recovery, bit);
        kymo_event event = event_of(recovery, item);

        /* This is the rest of a name whose start is lost. */
        if (event == KYMO_EVENT_THREAD_NAME && recovery->last_event == KYMO_EVENT_EMPTY)
            continue;
        /* The remark for damage in the header has to wait for the first chunk. */
        if (recovery->needs_remark &&
            (recovery->processor != UNKNOWN || has_time(recovery, item) ||
             event == KYMO_EVENT_PROCESSOR || event == KYMO_EVENT_PER_CPU_OVERFLOW))
            write_remark(recovery);
        if (event == KYMO_EVENT_PROCESSOR)
            recovery->processor = item.data;
        else
            recovery->last_event = event;
        if (has_time(recovery, item))
            recovery->trusted_time = recovery->time = kymo_word_time(item.word);
        learn_item(recovery, item);
        write_item(recovery, item);
    }
}

static void note_gap(struct recovery *recovery)
{
    recovery->needs_remark = true;
    recovery->last_event = KYMO_EVENT_EMPTY;
}

/* Whether the items fill the dump exactly and none is impossible, however unlikely they look. */
static bool is_consistent(const struct recovery *recovery)
{
    bool is_past_header = false;

    for (uint64_t bit = FIRST_BIT; bit + recovery->item_bits <= recovery->bits;
         bit += recovery->item_bits) {
        struct item item = item_at_bit(recovery, bit);

        if (is_past_header && score_item(recovery, &(uint64_t){0}, item) == SCORE_IMPOSSIBLE &&
            (kymo_word_event(item.word) <= KYMO_LAST_TIMELESS_EVENT ||
             event_of(recovery, item) == KYMO_EVENT_PROCESSOR))
            return false;
        is_past_header |= event_of(recovery, item) == KYMO_EVENT_PROCESSOR;
    }
    return is_past_header && is_aligned_with_end(recovery, FIRST_BIT);
}

/* Copies the intact items of an RTEMS dump. Returns whether they end with a fatal error. */
static bool recover_items(struct recovery *recovery)
{
    uint64_t bit = FIRST_BIT;
    uint64_t index = 0;
    uint64_t previous_end = UNKNOWN;
    struct row bad;
    bool has_bad_row = next_bad_row(recovery->rows, &index, &bad);

    read_header(recovery);
    if (!has_bad_row && is_consistent(recovery)) {
        write_items(recovery, bit, recovery->bits);
        bit = recovery->bits;
    }
    for (;;) {
        uint64_t limit = has_bad_row ? bad.start : recovery->bits;

        while (bit + recovery->item_bits <= limit) {
            struct loss loss = find_loss(recovery, bit, limit);

            write_items(recovery, bit, loss.end);
            bit = loss.resume;
            if (loss.place == 0)
                break;
            warn_damage(recovery->problems,
                        "line %" PRIu64 ": part of the dump is missing in or near this line",
                        line_at(recovery, loss.place + recovery->item_bits));
            note_gap(recovery);
        }
        if (!has_bad_row)
            break;
        /* Bad rows that follow each other get one warning. */
        if (bad.start != previous_end)
            warn_damage(recovery->problems,
                        "line %" PRIu64 ": this line of the dump is damaged, and is left out",
                        bad.line);
        note_gap(recovery);
        bit = previous_end = bad.end;
        has_bad_row = next_bad_row(recovery->rows, &index, &bad);
        limit = has_bad_row ? bad.start : recovery->bits;

        int score;

        bit = find_alignment(recovery, bit, limit, &score);
        /* A few items between two bad rows are dropped unless they are clearly real. */
        if (score < DOUBT_LIMIT && bit + WINDOW_ITEMS * recovery->item_bits > limit)
            bit = limit;
    }
    if (recovery->needs_remark && recovery->processor != UNKNOWN)
        write_remark(recovery);
    return recovery->last_event == KYMO_EVENT_FATAL_CODE &&
           recovery->processor == recovery->last_processor;
}

struct blob recover_stream(const struct dump *dump, const struct dump_rows *rows, bool *is_complete,
                           struct diagnostics *problems, struct diagnostics *diagnostics)
{
    struct recovery recovery = {
        .bytes = blob_reader_open(rows->bytes, diagnostics),
        .rows = blob_reader_open(rows->rows, diagnostics),
        .out = blob_writer_open(diagnostics),
        .problems = problems,
        .bits = rows->bits,
        .has_end_marker = dump->has_end_marker,
        .item_bits = 8 * (uint64_t)dump->item_size,
        .trusted_time = UNKNOWN,
        .processor = UNKNOWN,
    };
    const uint8_t *prefix;

    *is_complete = false;
    if (rows->bits >= FIRST_BIT && blob_peek(recovery.bytes, 0, FIRST_BIT / 8, &prefix) != 0 &&
        find_format(prefix, &recovery.format) && recovery.format.size == dump->item_size) {
        blob_write(recovery.out, prefix, KYMO_STREAM_PREFIX_SIZE);
        *is_complete = find_sync_record(&recovery, FIRST_BIT,
                                        WINDOW_ITEMS * recovery.item_bits + FIRST_BIT) != 0
                           ? recover_blocks(&recovery)
                           : recover_items(&recovery);
    }
    free(recovery.bytes);
    free(recovery.rows);
    return blob_writer_finish(recovery.out);
}
