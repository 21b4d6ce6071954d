#include "host/source/line_joiner.h"

/* Other output that touches the digits is seldom a longer word than this. */
#define GLUED_WORD_MAX 24u

/* Where lines are mostly whole, shorter pieces are words that only happen to fill one. */
#define SURE_PIECE 8u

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
        }
    }
    joiner->count = 0;
}

/* Letters only, and no capital but the first. */
static bool is_prose(const char *digits, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if ((digits[i] < 'a' || digits[i] > 'z') && (i > 0 || digits[i] < 'A' || digits[i] > 'Z'))
            return false;
    }
    return true;
}

static bool may_join(const struct line_joiner *joiner, size_t index)
{
    size_t size = joiner->pieces[index].size;

    return joiner->layout.is_bold || joiner->joined_lines >= joiner->whole_lines ||
           (size >= SURE_PIECE && !is_prose(joiner->digits[index], size));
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
        if (piece->is_interrupted && sum != 0 && sum + piece->size > width &&
            sum + piece->size <= width + GLUED_WORD_MAX)
            piece->size = width - sum;
        sum += piece->size;
        chosen |= BIT(i);
    }
    return sum == width ? chosen : 0;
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
    if (chosen != 0) {
        settle(joiner, chosen);
        joiner->joined_lines++;
    }
}

/* Two loggers on one console write each line twice. Items never repeat with a line's period. */
static bool is_repeat(struct line_joiner *joiner, const struct piece *piece)
{
    if (piece->size != RTEMS_LINE_WIDTH ||
        (joiner->payload->is_compressed && !joiner->layout.is_bold))
        return false;

    bool is_same = memcmp(joiner->last_line, piece->digits, RTEMS_LINE_WIDTH) == 0;

    memcpy(joiner->last_line, piece->digits, RTEMS_LINE_WIDTH);
    return is_same && strspn(piece->digits, (char[]){piece->digits[0], '\0'}) < RTEMS_LINE_WIDTH;
}

void joiner_add(struct line_joiner *joiner, struct piece piece)
{
    size_t width = joiner->layout.width;

    if (width != 0 && piece.size > width && piece.size <= width + GLUED_WORD_MAX) {
        if (!piece.is_interrupted && joiner->layout.is_bold)
            piece.digits += piece.size - width;
        if (piece.is_interrupted || joiner->layout.is_bold)
            piece.size = width;
    }
    if (is_repeat(joiner, &piece))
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

struct ending {
    uint32_t chosen;
    /* Padding counts most, then not being prose, then length. */
    size_t merit;
};

/* Improves on `best` with a run of pieces from `first` that ends the dump. */
static void find_ending(struct line_joiner *joiner, size_t first, struct ending *best)
{
    char digits[PIECE_SIZE_MAX];
    uint32_t chosen = 0;
    size_t size = 0;

    for (size_t i = first; i < joiner->count && (i == first || may_join(joiner, i - 1)); i++) {
        const struct piece *piece = &joiner->pieces[i];

        if (size + piece->size > sizeof digits || size + piece->size >= joiner->layout.width)
            return;
        memcpy(digits + size, joiner->digits[i], piece->size);
        size += piece->size;
        chosen |= BIT(i);

        size_t merit =
            size + (size_t)(2 * piece->is_padded + !is_prose(joiner->digits[i], piece->size)) *
                       PIECE_SIZE_MAX;

        if (merit > best->merit && payload_would_end(joiner->payload, digits, size))
            *best = (struct ending){chosen, merit};
    }
}

/* For a dump with no proper end: before a marker its likeliest last line, else the one that was
 * cut. */
static uint32_t guess_ending(const struct line_joiner *joiner, bool has_end_marker)
{
    const struct piece *pieces = joiner->pieces;
    size_t best = 0;

    for (size_t i = 1; has_end_marker && i < joiner->count; i++)
        best =
            pieces[i].is_padded || (pieces[i].size > pieces[best].size && !pieces[best].is_padded)
                ? i
                : best;
    if (pieces[best].is_interrupted ||
        (is_prose(joiner->digits[best], pieces[best].size) && !pieces[best].is_padded))
        return 0;
    return has_end_marker || pieces[best].line <= joiner->payload->last_line + 2 ? BIT(best) : 0;
}

bool joiner_finish(struct line_joiner *joiner, bool has_end_marker)
{
    struct payload *payload = joiner->payload;
    bool could_end_now = payload_would_end(payload, "", 0);
    struct ending best = {0, could_end_now ? PIECE_SIZE_MAX : 0};

    for (size_t first = 0; first < joiner->count; first++)
        find_ending(joiner, first, &best);
    if (best.chosen == 0 && joiner->count != 0 && !could_end_now)
        best.chosen = guess_ending(joiner, has_end_marker);
    /* Without a marker, what follows the last line is no concern of the dump's. */
    while (!has_end_marker && best.chosen != 0 && best.chosen < BIT(joiner->count - 1))
        joiner->count--;
    settle(joiner, best.chosen);
    return payload_would_end(payload, "", 0);
}
