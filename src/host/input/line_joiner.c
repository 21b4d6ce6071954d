#include "host/input/line_joiner.h"

#include "host/input/word_kinds.h"

/* Fewer letters than this pass for a word too often by chance. */
#define GLUED_WORD_MIN 4u

/* Where lines are mostly whole, shorter pieces are words that only happen to fill one. */
#define SURE_PIECE 8u
#define SURE_JOINS 2u

#define BIT(index) (UINT32_C(1) << (index))

/* Takes the pieces in `chosen`, leaves out the others, and empties the list. */
static void settle(struct line_joiner *joiner, uint32_t chosen)
{
    for (size_t i = 0; i < joiner->count; i++) {
        const struct piece *piece = &joiner->pieces[i];

        if (chosen & BIT(i)) {
            payload_take(joiner->payload, joiner->digits[i], piece->size, piece->line);
            joiner->payload->is_padded = piece->is_padded;
        } else {
            payload_skip(joiner->payload, piece->size, piece->line);
            joiner->payload->has_odd_stray |= !is_name_or_number(joiner->digits[i], piece->size);
            joiner->saw_stray = true;
        }
    }
    joiner->count = 0;
}

static bool may_join(const struct line_joiner *joiner, size_t index)
{
    size_t size = joiner->pieces[index].size;

    return joiner->layout.is_bold || joiner->joined_lines >= joiner->whole_lines ||
           ((joiner->joined_lines >= SURE_JOINS || joiner->layout.scope == COMMON_WORDS) &&
            !joiner->saw_stray) ||
           (size >= SURE_PIECE && !is_prose(joiner->digits[index], size)) ||
           (!joiner->saw_stray && !is_name_or_number(joiner->digits[index], size)) ||
           has_zero_bytes(joiner->digits[index], size);
}

/* Whether the last `excess` digits of a piece are other output, which the line's rest follows. */
static bool ends_in_output(const struct line_joiner *joiner, size_t index, size_t excess)
{
    const struct piece *piece = &joiner->pieces[index];
    const struct piece *newest = &joiner->pieces[joiner->count - 1];
    const char *tail = joiner->digits[index] + piece->size - excess;

    /* Within one line, the excess could as well be at the start of the rest. */
    if (excess > GLUED_WORD_MAX || piece->line == newest->line || newest->is_interrupted)
        return false;
    if (piece->is_interrupted)
        return joiner->layout.is_bold || is_name_or_number(tail, excess);
    return excess >= GLUED_WORD_MIN && joiner->joined_lines < joiner->whole_lines &&
           is_prose(tail, excess);
}

/* Pieces up to the newest that fill a line, passing over `passed` alone. Zero if there are none. */
static uint32_t find_filling(struct line_joiner *joiner, size_t passed)
{
    size_t width = joiner->layout.width;
    uint32_t chosen = 0;
    size_t sum = 0;

    for (size_t i = joiner->count; i-- > 0 && sum < width;) {
        struct piece *piece = &joiner->pieces[i];

        if (i == passed)
            continue;
        if (!may_join(joiner, i))
            return 0;
        if (sum != 0 && sum + piece->size > width &&
            ends_in_output(joiner, i, sum + piece->size - width))
            piece->size = width - sum;
        sum += piece->size;
        chosen |= BIT(i);
    }
    return sum == width ? chosen : 0;
}

/* Whether the first of these pieces is the dump's last line, which other output happens to fill. */
static bool overruns_end(struct line_joiner *joiner, uint32_t chosen)
{
    size_t first = (size_t)__builtin_ctz(chosen);
    size_t newest = joiner->count - 1;

    if (joiner->joined_lines >= joiner->whole_lines)
        return false;
    /* Or the newest is the last line, after one that lost just as many digits. */
    if (joiner->pieces[newest].is_padded && joiner->joined_lines == 0)
        return true;
    return (joiner->payload->is_compressed || joiner->pieces[first].is_padded ||
            !has_zero_bytes(joiner->digits[newest], joiner->pieces[newest].size)) &&
           payload_would_end(joiner->payload, joiner->digits[first], joiner->pieces[first].size);
}

static void keep_piece(struct line_joiner *joiner, struct piece piece)
{
    /* The first ones may be the dump's last line, and the newest the start of its next. */
    if (joiner->count == PIECES_MAX) {
        size_t dropped = 2;
        size_t after = --joiner->count - dropped;

        payload_skip(joiner->payload, joiner->pieces[dropped].size, joiner->pieces[dropped].line);
        memmove(&joiner->pieces[dropped], &joiner->pieces[dropped + 1], after * sizeof piece);
        memmove(&joiner->digits[dropped], &joiner->digits[dropped + 1], after * PIECE_SIZE_MAX);
    }
    memcpy(joiner->digits[joiner->count], piece.digits, piece.size);
    joiner->pieces[joiner->count++] = piece;

    uint32_t chosen = find_filling(joiner, SIZE_MAX);

    for (size_t passed = 1; chosen == 0 && passed + 1 < joiner->count; passed++)
        chosen = joiner->pieces[passed].size < SUSPECT_DIGITS ? find_filling(joiner, passed) : 0;
    if (chosen != 0 && !overruns_end(joiner, chosen)) {
        settle(joiner, chosen);
        joiner->joined_lines++;
    }
}

/* Two loggers on one console write each line twice. Items repeat with a line's period only
 * if they do so every three bytes. */
static bool is_repeat(struct line_joiner *joiner, const struct piece *piece)
{
    if (piece->size != RTEMS_LINE_WIDTH ||
        (joiner->payload->is_compressed && !joiner->layout.is_bold))
        return false;

    bool is_same = memcmp(joiner->last_line, piece->digits, RTEMS_LINE_WIDTH) == 0;

    memcpy(joiner->last_line, piece->digits, RTEMS_LINE_WIDTH);
    return is_same && memcmp(piece->digits, piece->digits + 4, RTEMS_LINE_WIDTH - 4) != 0;
}

/* Other output that breaks in near a line's end makes it look whole, until its rest follows. */
static bool mends_held_line(struct line_joiner *joiner, const struct piece *rest)
{
    struct piece *held = &joiner->held;
    size_t width = joiner->layout.width;

    if (rest->size >= GLUED_WORD_MAX || !rest->ends_line || rest->is_padded ||
        rest->line == held->line || joiner->saw_stray ||
        !is_name_or_number(joiner->held_digits + width - rest->size,
                           held->size - width + rest->size))
        return false;
    /* Both the line's end and its rest read like words. */
    if (!joiner->layout.is_bold && rest->size >= GLUED_WORD_MIN &&
        is_prose(rest->digits, rest->size)) {
        joiner->payload->doubtful_line = held->line;
        return false;
    }
    memcpy(joiner->held_digits + width - rest->size, rest->digits, rest->size);
    return true;
}

/* Takes the line that was held. Returns whether `next`, which may be NULL, was part of it. */
static bool release_line(struct line_joiner *joiner, const struct piece *next)
{
    bool is_mended = joiner->held.size != 0 && next != NULL && mends_held_line(joiner, next);

    if (joiner->held.size != 0) {
        payload_take(joiner->payload, joiner->held_digits, joiner->layout.width, joiner->held.line);
        joiner->payload->is_padded = joiner->held.is_padded;
        joiner->whole_lines++;
        joiner->held.size = 0;
    }
    return is_mended;
}

/* Whether this is more of the output after the held line. Digits in it show that line broken. */
static bool follows_held_line(struct line_joiner *joiner, const struct piece *piece)
{
    struct piece *held = &joiner->held;

    if (held->size == 0 || piece->line != held->line || piece->size >= SUSPECT_DIGITS)
        return false;
    if (joiner->layout.is_bold || is_name_or_number(piece->digits, piece->size))
        return true;
    if (held->line == joiner->payload->last_line || piece->digits[0] < 'a')
        return false;
    payload_skip(joiner->payload, held->size, held->line);
    held->size = 0;
    return true;
}

void joiner_add(struct line_joiner *joiner, struct piece piece)
{
    size_t width = joiner->layout.width;

    if (follows_held_line(joiner, &piece) || release_line(joiner, &piece))
        return;
    if (width == RTEMS_LINE_WIDTH && piece.is_interrupted && piece.size >= width &&
        piece.size <= width + GLUED_WORD_MAX &&
        is_name_or_number(piece.digits + width - 1, piece.size - width + 1)) {
        settle(joiner, 0);
        memcpy(joiner->held_digits, piece.digits, piece.size);
        joiner->held = piece;
        return;
    }
    if (width != 0 && piece.size > width && piece.size <= width + GLUED_WORD_MAX) {
        if (!piece.is_interrupted && joiner->layout.is_bold)
            piece.digits += piece.size - width;
        if (piece.is_interrupted || joiner->layout.is_bold)
            piece.size = width;
    }
    if (is_repeat(joiner, &piece))
        return;
    if (joiner->layout.scope == LONG_WORDS && piece.size < SUSPECT_DIGITS && !piece.is_padded &&
        is_name_or_number(piece.digits, piece.size))
        return;
    if (width == 0 || piece.size % width == 0) {
        settle(joiner, 0);
        payload_take(joiner->payload, piece.digits, piece.size, piece.line);
        joiner->payload->is_padded = piece.is_padded;
        joiner->whole_lines++;
    } else if (piece.size < width && piece.size <= PIECE_SIZE_MAX) {
        keep_piece(joiner, piece);
    } else {
        settle(joiner, 0);
        payload_skip(joiner->payload, piece.size, piece.line);
    }
}

/* Where no line was in pieces, a short one before the last has rather lost some digits. */
static bool may_go_on(const struct line_joiner *joiner, size_t index)
{
    return may_join(joiner, index) &&
           (joiner->payload->is_compressed || joiner->joined_lines != 0 ||
            joiner->whole_lines == 0 || joiner->pieces[index].is_interrupted);
}

struct ending {
    uint32_t chosen;
    /* Padding and zero bytes count most, then not being prose, then length. */
    size_t merit;
};

/* Improves on `best` with a run of pieces from `first` that ends the dump. */
static void find_ending(struct line_joiner *joiner, size_t first, struct ending *best)
{
    char digits[PIECE_SIZE_MAX];
    uint32_t chosen = 0;
    size_t size = 0;

    for (size_t i = first; i < joiner->count && (i == first || may_go_on(joiner, i - 1)); i++) {
        const struct piece *piece = &joiner->pieces[i];

        if (size + piece->size > sizeof digits || size + piece->size >= joiner->layout.width)
            return;
        memcpy(digits + size, joiner->digits[i], piece->size);
        size += piece->size;
        chosen |= BIT(i);

        /* Items need have no zero bytes, and a word of other output is seldom so long. */
        bool is_like_items = has_zero_bytes(digits, size) ||
                             (size >= SUSPECT_DIGITS &&
                              joiner->pieces[first].line <= joiner->payload->last_line + 2);
        size_t merit = size + (size_t)(2 * piece->is_padded + 2 * is_like_items +
                                       !is_prose(joiner->digits[i], piece->size)) *
                                  PIECE_SIZE_MAX;

        if (merit > best->merit && payload_would_end(joiner->payload, digits, size))
            *best = (struct ending){chosen, merit};
    }
}

/* Plain digits end properly by chance, such as after damage, so none may come after the end. */
static uint32_t surely_plain_pieces(const struct line_joiner *joiner, bool has_end_marker)
{
    for (size_t i = joiner->count; has_end_marker && !joiner->payload->is_compressed && i-- > 0;) {
        if (has_zero_bytes(joiner->digits[i], joiner->pieces[i].size))
            return BIT(i);
    }
    return 0;
}

/* The next boot's first word may touch the digits that were cut. */
static size_t size_of_word_after_cut(const struct line_joiner *joiner)
{
    const struct piece *piece = &joiner->pieces[0];
    size_t word = 0;

    while (word < piece->size && is_prose(joiner->digits[0] + piece->size - word - 1, word + 1))
        word++;
    return word >= GLUED_WORD_MIN && !piece->ends_file && !piece->is_padded ? word : 0;
}

static void settle_end(struct line_joiner *joiner, uint32_t chosen, bool is_sure)
{
    /* What follows the last line is no concern of the dump's. */
    while (is_sure && joiner->count != 0 && chosen < BIT(joiner->count - 1))
        joiner->count--;
    settle(joiner, chosen);
}

bool joiner_find_end(struct line_joiner *joiner, bool has_end_marker)
{
    release_line(joiner, NULL);

    bool could_end_now = payload_would_end(joiner->payload, "", 0);
    uint32_t last_sure = surely_plain_pieces(joiner, has_end_marker);
    struct ending best = {0};

    if (joiner->payload->is_compressed && could_end_now)
        return true;
    /* A word of other output, or of the next boot's after a cut, may happen to fill items. */
    if (!joiner->payload->is_compressed)
        best.merit = (could_end_now ? 2 : !has_end_marker) * (size_t)PIECE_SIZE_MAX;
    for (size_t first = 0; first < joiner->count; first++)
        find_ending(joiner, first, &best);
    if (best.chosen == 0 || best.chosen < last_sure)
        return false;
    if (best.chosen == BIT(0) && !has_end_marker && !joiner->payload->is_compressed &&
        size_of_word_after_cut(joiner) != 0)
        return false;
    settle_end(joiner, best.chosen, true);
    return true;
}

void joiner_end_with(struct line_joiner *joiner, struct piece last)
{
    while (joiner->count != 0 && joiner->pieces[joiner->count - 1].line >= last.line)
        joiner->count--;
    settle(joiner, 0);
    payload_forgive_skip(joiner->payload, last.size, last.line);
    payload_take(joiner->payload, last.digits, last.size, last.line);
    joiner->payload->is_padded = last.is_padded;
}

/* Before a marker the dump's likeliest last line, else the one that was cut. */
static uint32_t guess_ending(const struct line_joiner *joiner, bool has_end_marker)
{
    const struct piece *pieces = joiner->pieces;
    uint32_t last_sure = surely_plain_pieces(joiner, has_end_marker);
    size_t best = 0;

    for (size_t i = 1; has_end_marker && i < joiner->count; i++)
        best =
            pieces[i].is_padded || (pieces[i].size > pieces[best].size && !pieces[best].is_padded)
                ? i
                : best;
    if (BIT(best) < last_sure)
        best = (size_t)__builtin_ctz(last_sure);

    const struct piece *piece = &pieces[best];
    bool may_be_word = piece->size < SURE_PIECE
                           ? !has_zero_bytes(joiner->digits[best], piece->size)
                           : is_name_or_number(joiner->digits[best], piece->size);

    if (piece->is_interrupted || (may_be_word && !piece->is_padded && !piece->ends_file))
        return 0;
    return has_end_marker || piece->line <= joiner->payload->last_line + 2 ? BIT(best) : 0;
}

void joiner_guess_end(struct line_joiner *joiner, bool has_end_marker)
{
    if (payload_would_end(joiner->payload, "", 0) && surely_plain_pieces(joiner, true) == 0) {
        joiner->count = 0;
        return;
    }

    uint32_t chosen = joiner->count != 0 ? guess_ending(joiner, has_end_marker) : 0;

    if (chosen != 0 && !has_end_marker)
        joiner->pieces[0].size -= size_of_word_after_cut(joiner);
    settle_end(joiner, chosen, chosen != 0 && !has_end_marker);
}
