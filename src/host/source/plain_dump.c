#include "host/source/plain_dump.h"

#include <limits.h>

#define JUDGED_ITEMS 24u

/* Items this near to damage that no line's edge explains may be spliced, and are left out too. */
#define DOUBTFUL_ITEMS 2u

/* How much worse than the best place a line's edge may score, and still be the place. */
#define EDGE_TOLERANCE 30

/* Evidence in bits, as all scores are. */
#define MARGIN_WITH_CLUE 8
#define MARGIN_WITHOUT_CLUE 60
#define END_BONUS 40

struct item item_at_bit(const struct plain_dump *dump, uint64_t bit)
{
    uint8_t padded[ITEM_SIZE_MAX + 1] = {0};
    uint8_t shifted[ITEM_SIZE_MAX];
    const uint8_t *bytes;
    size_t size = blob_peek(dump->bytes, bit / 8, sizeof padded, &bytes);

    memcpy(padded, bytes, size < sizeof padded ? size : sizeof padded);
    for (size_t i = 0; i < sizeof shifted; i++)
        shifted[i] = (uint8_t)((padded[i] << 8 | padded[i + 1]) >> (8 - bit % 8));
    return item_at(dump->format, shifted);
}

struct line_mark mark_at(const struct plain_dump *dump, uint64_t index)
{
    struct line_mark mark = {.bit = UINT64_MAX};
    const uint8_t *bytes;

    if (blob_peek(dump->marks, index * sizeof mark, sizeof mark, &bytes) >= sizeof mark)
        memcpy(&mark, bytes, sizeof mark);
    return mark;
}

uint64_t find_mark(const struct plain_dump *dump, uint64_t bit)
{
    uint64_t index = 0;

    for (uint64_t left = mark_count(dump); left > 1; left -= left / 2)
        index += mark_at(dump, index + left / 2).bit <= bit ? left / 2 : 0;
    return index;
}

/* Of the whole items from `bit` to `limit`. */
static int score_items(const struct plain_dump *dump, uint64_t bit, uint64_t limit)
{
    struct item_clock clock = dump->odds.trusted;
    int score = 0;

    for (; bit + dump->item_bits <= limit; bit += dump->item_bits)
        score += item_score(&dump->odds, &clock, item_at_bit(dump, bit));
    return score;
}

uint64_t find_step(const struct plain_dump *dump, uint64_t bit, uint64_t in_step, uint64_t limit,
                   bool has_clue)
{
    const int margin = has_clue ? MARGIN_WITH_CLUE : MARGIN_WITHOUT_CLUE;
    uint64_t best = in_step;
    int best_score = INT_MIN;
    int own_score = 0;

    if (limit > bit + JUDGED_ITEMS * dump->item_bits)
        limit = bit + JUDGED_ITEMS * dump->item_bits;
    /* Digits have six bits, so a loss moves items by an even number. */
    for (uint64_t start = bit; start < bit + dump->item_bits; start += 2) {
        int score = score_items(dump, start, limit);

        if (dump->reaches_end && limit == dump->bits && start <= limit &&
            (limit - start) % dump->item_bits < BITS_PER_DIGIT)
            score += END_BONUS;
        if (start == in_step)
            own_score = score;
        if (score > best_score) {
            best = start;
            best_score = score;
        }
    }
    return best_score > own_score + margin && (best_score > 0 || has_clue) ? best : in_step;
}

/* The first item in step with `other` that begins at `bit` or after it. */
static uint64_t step_from(const struct plain_dump *dump, uint64_t bit, uint64_t other)
{
    return bit +
           (other % dump->item_bits + dump->item_bits - bit % dump->item_bits) % dump->item_bits;
}

static int score_split(const struct plain_dump *dump, uint64_t start, struct damage damage,
                       uint64_t later, uint64_t limit)
{
    return score_items(dump, start, damage.end) +
           score_items(dump, step_from(dump, damage.resume, later), limit);
}

static bool fits_missing_lines(const struct plain_dump *dump, uint64_t bits)
{
    for (uint64_t lines = 1; lines <= ITEM_SIZE_MAX; lines++) {
        if ((bits + lines * dump->width * BITS_PER_DIGIT) % dump->item_bits < BITS_PER_DIGIT)
            return dump->width != 0;
    }
    return false;
}

struct damage locate_damage(const struct plain_dump *dump, uint64_t start, uint64_t later)
{
    const uint64_t size = dump->item_bits;
    uint64_t limit =
        later + JUDGED_ITEMS * size < dump->bits ? later + JUDGED_ITEMS * size : dump->bits;
    struct damage best = {start, start};
    int before = 0;
    int after = INT_MIN;

    /* Each side reaches as far as it does best, which also passes over a second loss nearby. */
    for (uint64_t end = start; end <= later; end += size) {
        int score = score_items(dump, start, end);

        if (score >= before) {
            before = score;
            best.end = end;
        }
    }
    for (uint64_t resume = step_from(dump, start, later); resume <= later; resume += size) {
        int score = score_items(dump, resume, limit);

        if (score > after) {
            after = score;
            best.resume = resume;
        }
    }

    /* A line that is missing is the usual cause, and its place is exact. */
    uint64_t edge = 0;
    int edge_score = INT_MIN;
    int runner_up = INT_MIN;
    uint64_t other_edge = 0;

    for (uint64_t index = find_mark(dump, start) + 1; mark_at(dump, index).bit <= later; index++) {
        uint64_t bit = mark_at(dump, index).bit;
        int score = score_split(dump, start, (struct damage){bit, bit}, later, limit);

        if (score > edge_score) {
            runner_up = edge_score;
            other_edge = edge;
            edge = bit;
            edge_score = score;
        } else if (score > runner_up) {
            runner_up = score;
            other_edge = bit;
        }
    }
    if (edge != 0 && fits_missing_lines(dump, later - start) &&
        edge_score + EDGE_TOLERANCE >= before + after) {
        if (runner_up == INT_MIN || runner_up + EDGE_TOLERANCE < edge_score)
            other_edge = edge;
        return (struct damage){edge < other_edge ? edge : other_edge,
                               step_from(dump, edge < other_edge ? other_edge : edge, later)};
    }

    uint64_t first = best.end < best.resume ? best.end : best.resume;
    uint64_t last = best.end < best.resume ? best.resume : best.end;

    return (struct damage){first - start > DOUBTFUL_ITEMS * size ? first - DOUBTFUL_ITEMS * size
                                                                 : start,
                           step_from(dump, last + DOUBTFUL_ITEMS * size, later)};
}
