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

        if (chosen & BIT(i))
            payload_take(joiner->payload, joiner->digits[i], piece->size, piece->line);
        else
            payload_skip(joiner->payload, piece->size, piece->line);
    }
    joiner->count = 0;
}

static bool may_join(const struct line_joiner *joiner, const struct piece *piece)
{
    return piece->size >= SURE_PIECE || joiner->layout.is_bold ||
           joiner->joined_lines >= joiner->whole_lines;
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
        if (!may_join(joiner, piece))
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

void joiner_add(struct line_joiner *joiner, struct piece piece)
{
    size_t width = joiner->layout.width;

    if (width != 0 && piece.size > width && piece.size <= width + GLUED_WORD_MAX) {
        if (!piece.is_interrupted && joiner->layout.is_bold)
            piece.digits += piece.size - width;
        if (piece.is_interrupted || joiner->layout.is_bold)
            piece.size = width;
    }
    if (width == 0 || piece.size % width == 0) {
        settle(joiner, 0);
        payload_take(joiner->payload, piece.digits, piece.size, piece.line);
        joiner->whole_lines++;
    } else if (piece.size < width && piece.size <= PIECE_SIZE_MAX) {
        keep_piece(joiner, piece);
    } else {
        settle(joiner, 0);
        payload_skip(joiner->payload, piece.size, piece.line);
    }
}

/* The run of pieces from `first` that ends the dump: the padded one, or else the longest. */
static uint32_t find_ending(struct line_joiner *joiner, size_t first)
{
    char digits[PIECE_SIZE_MAX];
    uint32_t chosen = 0;
    uint32_t ending = 0;
    size_t size = 0;

    for (size_t i = first; i < joiner->count; i++) {
        const struct piece *piece = &joiner->pieces[i];

        if (size + piece->size > sizeof digits || size + piece->size >= joiner->layout.width)
            break;
        memcpy(digits + size, joiner->digits[i], piece->size);
        size += piece->size;
        chosen |= BIT(i);
        if (payload_would_end(joiner->payload, digits, size)) {
            ending = chosen;
            if (piece->is_padded || joiner->payload->is_compressed || joiner->joined_lines == 0)
                break;
        }
    }
    return ending;
}

bool joiner_finish(struct line_joiner *joiner, bool has_end_marker)
{
    struct payload *payload = joiner->payload;
    uint32_t chosen = 0;

    for (size_t first = 0; chosen == 0 && first < joiner->count; first++)
        chosen = find_ending(joiner, first);
    if (chosen == 0 && joiner->count != 0 && !payload_would_end(payload, "", 0)) {
        /* Before a marker the last long piece ends a dump that lost lines; else the first is cut.
         */
        size_t best = 0;

        for (size_t i = 1; has_end_marker && i < joiner->count; i++)
            best = joiner->pieces[i].is_padded || joiner->pieces[i].size > joiner->pieces[best].size
                       ? i
                       : best;
        if (!joiner->pieces[best].is_interrupted &&
            (has_end_marker || joiner->pieces[best].line <= payload->last_line + 2))
            chosen = BIT(best);
    }
    /* Without a marker, what follows the last line is no concern of the dump's. */
    while (!has_end_marker && chosen != 0 && chosen < BIT(joiner->count - 1))
        joiner->count--;
    settle(joiner, chosen);
    return payload_would_end(payload, "", 0);
}
