#include "host/source/dump_lines.h"

#include <stdlib.h>

#define SHAPES_MAX 32u
#define SURVEYED_PIECES 1000u

/* Wherever it stands on its line, a word this long is likelier the dump's than other output. */
#define UNMISTAKABLE_DIGITS 48u

struct shapes {
    size_t count;
    uint64_t known[SHAPES_MAX];
};

struct piece_reader {
    struct log_text *log;
    const struct dump *dump;
    size_t width;
    /* What has stood before and after the dump's digits. Nothing at all always may. */
    struct shapes before;
    struct shapes after;
    /* The longest other word on the first line, which may be a path in every prefix. */
    char prefix_word[256];
    struct log_part part;
    struct word_reader words;
    bool follows_whole_line;
};

static bool has_shape(const struct shapes *shapes, uint64_t shape)
{
    for (size_t i = 0; i < shapes->count; i++) {
        if (shapes->known[i] == shape)
            return true;
    }
    return shape == 0;
}

static void add_shape(struct shapes *shapes, uint64_t shape)
{
    if (!has_shape(shapes, shape) && shapes->count < SHAPES_MAX)
        shapes->known[shapes->count++] = shape;
}

static void learn_place(struct piece_reader *reader, const struct word *word)
{
    add_shape(&reader->before, word->before);
    add_shape(&reader->after, word->after);
}

static bool open_pieces(struct piece_reader *reader, struct log_text *log, const struct dump *dump,
                        size_t width)
{
    struct word word;

    *reader = (struct piece_reader){.log = log, .dump = dump, .width = width};
    log_seek(log, dump->start);
    if (!log_next_part(log, &reader->part))
        return false;
    reader->words = words_of(reader->part.text, reader->part.size);
    for (struct word_reader ahead = reader->words; next_word(&ahead, &word);
         reader->words = ahead) {
        if (word.digits == reader->part.text + dump->start_offset) {
            learn_place(reader, &word);
            return true;
        }
        if (word.size > strlen(reader->prefix_word) && word.size < sizeof reader->prefix_word)
            *(char *)mempcpy(reader->prefix_word, word.digits, word.size) = '\0';
    }
    return false;
}

static bool is_piece(struct piece_reader *reader, struct word *word, bool *is_interrupted)
{
    bool follows_whole_line = reader->follows_whole_line;
    bool is_placed = has_shape(&reader->before, word->before);

    reader->follows_whole_line = false;
    *is_interrupted = !has_shape(&reader->after, word->after);
    if (word->size <= reader->dump->glued || is_hexadecimal(word) ||
        (word->size >= SUSPECT_DIGITS && word->size == strlen(reader->prefix_word) &&
         memcmp(word->digits, reader->prefix_word, word->size) == 0))
        return false;
    word->digits += reader->dump->glued;
    word->size -= reader->dump->glued;
    if (reader->width != 0 && word->size == reader->width &&
        (word->size >= SUSPECT_DIGITS || (is_placed && !*is_interrupted))) {
        /* Other output may share its line, and that must not make more of it pass for pieces. */
        if (!*is_interrupted)
            add_shape(&reader->before, word->before);
        reader->follows_whole_line = true;
        return true;
    }
    if (word->size >= UNMISTAKABLE_DIGITS)
        return true;
    /* Lines that were joined with blanks end in the short one. */
    if (follows_whole_line && word->digits[-1] == ' ') {
        *is_interrupted = false;
        return true;
    }
    /* With a width to check it against, one familiar side will do for a word that is no prose. */
    if (reader->width != 0 &&
        (word->size >= SUSPECT_DIGITS || (word->is_padded && !*is_interrupted)))
        return is_placed || !*is_interrupted;
    return is_placed && !*is_interrupted;
}

static bool next_piece(struct piece_reader *reader, struct piece *piece)
{
    for (;;) {
        struct word word;
        bool is_interrupted;

        while (next_word(&reader->words, &word)) {
            if (is_piece(reader, &word, &is_interrupted)) {
                *piece = (struct piece){word.digits, word.size, reader->part.position.line.line,
                                        word.is_padded, is_interrupted};
                return true;
            }
        }
        if (!log_next_part(reader->log, &reader->part) ||
            !is_before(reader->part.position, reader->dump->end))
            return false;
        reader->words = words_of(reader->part.text, reader->part.size);
        reader->follows_whole_line = false;
    }
}

static int by_size(const void *a, const void *b)
{
    return RISING(*(const size_t *)a, *(const size_t *)b);
}

size_t find_usual_width(struct log_text *log, const struct dump *dump)
{
    struct piece_reader reader;
    struct piece piece;
    size_t sizes[SURVEYED_PIECES];
    size_t count = 0;
    size_t usual = 0;
    size_t most_digits = 0;

    if (!open_pieces(&reader, log, dump, 0))
        return 0;
    while (count < SURVEYED_PIECES && next_piece(&reader, &piece))
        sizes[count++] = piece.size;
    sort_items(sizes, count, sizeof sizes[0], by_size);
    for (size_t i = 0, digits = 0; i < count; i++) {
        digits = (i > 0 && sizes[i] == sizes[i - 1] ? digits : 0) + sizes[i];
        if (digits > most_digits) {
            most_digits = digits;
            usual = sizes[i];
        }
    }
    return usual;
}

bool read_dump_lines(struct log_text *log, const struct dump *dump, struct layout layout,
                     struct payload *payload)
{
    struct line_joiner *joiner = allocate(1, sizeof *joiner);
    struct piece_reader reader;
    struct piece piece;

    joiner->layout = layout;
    joiner->payload = payload;
    for (bool more = open_pieces(&reader, log, dump, layout.width);
         more && !payload_is_over(payload) && next_piece(&reader, &piece);) {
        joiner_add(joiner, piece);
        /* With no marker to end it, the rest of the log may hold other Base64. */
        more = dump->has_end_marker || !piece.is_padded || layout.width != 0 ||
               !payload_would_end(payload, "", 0);
    }

    bool has_proper_end = joiner_finish(joiner, dump->has_end_marker);

    free(joiner);
    return has_proper_end;
}
