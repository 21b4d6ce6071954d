#include "host/input/plain_dump.h"

#include <limits.h>

#define JUDGED_ITEMS 24u
#define LAST_ITEMS 2u
#define WORD_BITS 32u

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

bool reads_in_one_step(const struct plain_dump *dump, uint64_t bit)
{
    struct item_odds odds = dump->odds;

    if ((dump->bits - bit) % dump->item_bits >= BITS_PER_DIGIT)
        return false;
    for (; bit + dump->item_bits <= dump->bits; bit += dump->item_bits) {
        struct item item = item_at_bit(dump, bit);

        if (is_impossible(&odds, item))
            return false;
        item_odds_learn(&odds, item);
    }
    return true;
}

/* Of the whole items from `bit` to `limit`. */
static int score_from(const struct plain_dump *dump, struct item_clock clock, uint64_t bit,
                      uint64_t limit)
{
    int score = 0;

    for (; bit + dump->item_bits <= limit; bit += dump->item_bits)
        score += item_score(&dump->odds, &clock, item_at_bit(dump, bit));
    return score;
}

static int score_items(const struct plain_dump *dump, uint64_t bit, uint64_t limit)
{
    return score_from(dump, dump->odds.trusted, bit, limit);
}

/* For items in step with those that are trusted, even if none of those had a time. */
static int score_onward(const struct plain_dump *dump, uint64_t bit, uint64_t limit)
{
    struct item_clock clock = dump->odds.trusted;

    clock.is_rooted = true;
    return score_from(dump, clock, bit, limit);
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

uint64_t find_end(const struct plain_dump *dump)
{
    uint64_t best = dump->bits;
    int best_score = INT_MIN;

    for (uint64_t spare = 0; spare < BITS_PER_DIGIT; spare += 2) {
        uint64_t end = dump->bits - spare;
        uint64_t judged = LAST_ITEMS * dump->item_bits;
        int score = end >= judged ? score_items(dump, end - judged, end) : INT_MIN;

        if (score > best_score) {
            best = end;
            best_score = score;
        }
    }
    return best;
}

static uint64_t lesser(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t greater(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* The first item in step with `other` that begins at `bit` or after it. */
static uint64_t step_from(const struct plain_dump *dump, uint64_t bit, uint64_t other)
{
    return bit +
           (other % dump->item_bits + dump->item_bits - bit % dump->item_bits) % dump->item_bits;
}

/* Two runs of items that are out of step with each other. */
struct sides {
    uint64_t start;
    uint64_t later;
    uint64_t limit;
    /* How far each run reaches by its own scores. They may overlap. */
    uint64_t end;
    uint64_t resume;
    int score;
};

static int score_split(const struct plain_dump *dump, const struct sides *sides, uint64_t bit)
{
    return score_onward(dump, sides->start, bit) +
           score_items(dump, step_from(dump, bit, sides->later), sides->limit);
}

/* Each side reaches as far as it does best, which also passes over a second loss nearby. */
static struct sides find_sides(const struct plain_dump *dump, uint64_t start, uint64_t later)
{
    const uint64_t size = dump->item_bits;
    struct sides sides = {.start = start, .end = start, .resume = start};
    int before = 0;
    int after = INT_MIN;

    for (uint64_t end = start; end <= later + JUDGED_ITEMS / 2 * size && end <= dump->bits;
         end += size) {
        int score = score_onward(dump, start, end);

        if (score >= before) {
            before = score;
            sides.end = end;
        }
    }
    /* The other step may have been seen from a little before the damage. */
    sides.later = sides.end > later ? step_from(dump, sides.end, later) : later;
    sides.limit = lesser(sides.later + JUDGED_ITEMS * size, dump->bits);
    for (uint64_t resume = step_from(dump, start, later); resume <= sides.later; resume += size) {
        int score = score_items(dump, resume, sides.limit);

        if (score > after) {
            after = score;
            sides.resume = resume;
        }
    }
    /* Where the sides overlap, their scores would count the same bits twice. */
    sides.score = sides.resume < sides.end ? INT_MIN : before + after;
    for (uint64_t end = sides.end; end >= start + size && end + size > sides.resume; end -= size) {
        int score = score_split(dump, &sides, end);

        sides.score = score > sides.score ? score : sides.score;
    }
    return sides;
}

/* The fewest whole lines whose loss moves items by `bits`, or 0 if no number of them does. */
static unsigned count_missing_lines(const struct plain_dump *dump, uint64_t bits)
{
    for (unsigned lines = 1; dump->width != 0 && lines <= ITEM_SIZE_MAX; lines++) {
        if ((bits + lines * dump->width * BITS_PER_DIGIT) % dump->item_bits < BITS_PER_DIGIT)
            return lines;
    }
    return 0;
}

struct edge {
    uint64_t bit;
    int score;
};

/* The two starts of lines that part the sides best. */
static void find_edges(const struct plain_dump *dump, const struct sides *sides,
                       struct edge edges[2])
{
    edges[0] = edges[1] = (struct edge){0, INT_MIN};
    for (uint64_t index = find_mark(dump, sides->start) + 1;
         mark_at(dump, index).bit <= sides->later; index++) {
        uint64_t bit = mark_at(dump, index).bit;
        struct edge edge = {bit, score_split(dump, sides, bit)};

        if (edge.score > edges[0].score) {
            edges[1] = edges[0];
            edges[0] = edge;
        } else if (edge.score > edges[1].score) {
            edges[1] = edge;
        }
    }
}

/*
 * Two lines that ran into one of full width look like a missing line, but their splice is beside
 * the edge. Then a side stops short of the edge, or has an event beyond it.
 */
static bool is_spliced_beside(const struct plain_dump *dump, const struct sides *sides,
                              struct edge edge)
{
    const uint64_t size = dump->item_bits;
    int from_edge = score_items(dump, step_from(dump, edge.bit, sides->later), sides->limit);

    if (sides->resume + WORD_BITS <= edge.bit &&
        score_items(dump, sides->resume, sides->limit) > from_edge + MARGIN_WITH_CLUE)
        return true;
    return (sides->end + size <= edge.bit || sides->end >= edge.bit + size ||
            sides->resume >= edge.bit + size) &&
           edge.score + MARGIN_WITH_CLUE < sides->score;
}

struct damage locate_damage(const struct plain_dump *dump, uint64_t start, uint64_t later)
{
    const uint64_t doubtful = DOUBTFUL_ITEMS * dump->item_bits;
    struct sides sides = find_sides(dump, start, later);
    unsigned lines = count_missing_lines(dump, sides.later - start);
    uint64_t first = lesser(sides.end, sides.resume);
    struct damage damage = {
        .end = first - start > doubtful ? first - doubtful : start,
        .resume = step_from(dump, greater(sides.end, sides.resume) + doubtful, later),
        .bit = first,
    };
    struct edge edges[2];

    find_edges(dump, &sides, edges);
    if (lines == 0 || edges[0].bit == 0 || edges[0].score + EDGE_TOLERANCE < sides.score)
        return damage;

    /* A line that is missing is the usual cause, and its place is exact. */
    uint64_t edge = edges[0].bit;
    uint64_t other = edges[1].score + EDGE_TOLERANCE < edges[0].score ? edge : edges[1].bit;
    struct damage at_edge = {lesser(edge, other), step_from(dump, greater(edge, other), later),
                             edge, lines};

    if (!is_spliced_beside(dump, &sides, edges[0]))
        return at_edge;
    /* So near to the edge, a missing line is still the likelier cause. */
    if (first + doubtful > edge)
        damage.bit = edge;
    damage.end = lesser(damage.end, at_edge.end);
    damage.resume = greater(damage.resume, at_edge.resume);
    return damage;
}
