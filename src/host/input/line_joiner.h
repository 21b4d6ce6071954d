/*
 * Puts a dump's lines back together from the pieces that may belong to it. The width of its lines
 * tells them from other output, and from lines that lost some digits.
 */
#ifndef KYMO_HOST_INPUT_LINE_JOINER_H
#define KYMO_HOST_INPUT_LINE_JOINER_H

#include "host/input/payload.h"

#define PIECES_MAX 24u
#define PIECE_SIZE_MAX 1024u

/* Other output that touches the digits is seldom a longer word than this. */
#define GLUED_WORD_MAX 24u

/* Which words may be the dump's, by where they stand on their lines. */
enum scope {
    LIKELY_WORDS,
    /* Only those that stand as the first does, for a log with other Base64 in it. */
    PLACED_WORDS,
    /* Also those that stand as many long ones do. */
    COMMON_WORDS,
    /* For lines that were filled like a paragraph, or quoted and folded in turn. */
    ALL_WORDS,
    /* With no width to go by, all but the short ones that read like other output. */
    LONG_WORDS,
    /* Only those that have the first one's key, for a log whose fields come in any order. */
    KEYED_WORDS
};

struct layout {
    /* Zero takes every piece, however long. */
    size_t width;
    enum scope scope;
    /* Guesses more boldly, which is safe only under a checksum. */
    bool is_bold;
    /* Takes no word for text or a hash by its looks, which items that repeat can have too. */
    bool is_literal;
};

struct piece {
    const char *digits;
    size_t size;
    uint64_t line;
    bool is_padded;
    /* Other output follows on its line, so its last digits may be the first letters of that. */
    bool is_interrupted;
    bool ends_line;
    bool ends_file;
};

struct line_joiner {
    struct layout layout;
    struct payload *payload;
    char last_line[RTEMS_LINE_WIDTH];
    uint64_t whole_lines;
    uint64_t joined_lines;
    /* Some piece has belonged to no line. */
    bool saw_stray;
    /* A line that other output follows, until the next piece shows where that began. */
    struct piece held;
    char held_digits[RTEMS_LINE_WIDTH + GLUED_WORD_MAX];
    /* The short pieces since the last whole line. */
    size_t count;
    struct piece pieces[PIECES_MAX];
    char digits[PIECES_MAX][PIECE_SIZE_MAX];
};

void joiner_add(struct line_joiner *joiner, struct piece piece);

/* Takes the last, short line if the pieces have one that ends the dump. Returns whether they do. */
bool joiner_find_end(struct line_joiner *joiner, bool has_end_marker);

/* Takes this for the last line, in place of any piece that is left. */
void joiner_end_with(struct line_joiner *joiner, struct piece last);

/* Settles the pieces that are left where no end was found. */
void joiner_guess_end(struct line_joiner *joiner, bool has_end_marker);

#endif
