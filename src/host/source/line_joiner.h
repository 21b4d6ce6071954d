/*
 * Puts a dump's lines back together from the pieces that may belong to it. The width of its lines
 * tells them from other output, and from lines that lost some digits.
 */
#ifndef KYMO_HOST_LINE_JOINER_H
#define KYMO_HOST_LINE_JOINER_H

#include "host/source/payload.h"

#define RTEMS_LINE_WIDTH 76u
#define PIECES_MAX 24u
#define PIECE_SIZE_MAX 1024u

struct layout {
    /* Zero takes every piece, however long. */
    size_t width;
    /* Guesses more boldly, which is safe only under a checksum. */
    bool is_bold;
};

struct piece {
    const char *digits;
    size_t size;
    uint64_t line;
    bool is_padded;
    /* Other output follows on its line, so its last digits may be the first letters of that. */
    bool is_interrupted;
};

struct line_joiner {
    struct layout layout;
    struct payload *payload;
    char last_line[RTEMS_LINE_WIDTH];
    uint64_t whole_lines;
    uint64_t joined_lines;
    /* The short pieces since the last whole line. */
    size_t count;
    struct piece pieces[PIECES_MAX];
    char digits[PIECES_MAX][PIECE_SIZE_MAX];
};

void joiner_add(struct line_joiner *joiner, struct piece piece);

/* Takes the last, short line. Returns whether the dump then has a proper end. */
bool joiner_finish(struct line_joiner *joiner, bool has_end_marker);

#endif
