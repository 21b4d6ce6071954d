#include "host/input/dump_lines.h"

#include "host/input/field_key.h"
#include "host/input/word_kinds.h"

#include <stdlib.h>

#define SHAPES_MAX 32u
#define SURVEYED_PIECES 1000u
#define SURVEYED_PLACES 200u
#define COMMON_LEAST 3u
#define COMMON_SHARE 8u
#define LAST_WORDS_TRIED 2000u
#define MARKER_WORDS "RECORDS BASE64 ZLIB"

/* Wherever it stands on its line, a word this long is likelier the dump's than other output. */
#define UNMISTAKABLE_DIGITS 48u

struct shapes {
    size_t count;
    uint64_t known[SHAPES_MAX];
};

struct piece_reader {
    struct log_text *log;
    const struct dump *dump;
    struct layout layout;
    /* What has stood before and after the dump's digits. Nothing at all always may. */
    struct shapes before;
    struct shapes after;
    /* The longest other word on the first line, which may be a path in every prefix. */
    char prefix_word[256];
    struct field_key key;
    /* How much of the prefix touches the digits. */
    size_t glued;
    struct log_part part;
    struct word_reader words;
    bool follows_whole_line;
    /* The size of this line's word in the dump's place, if other output follows that. */
    size_t broken_start;
    /* A long word was no piece, and no part of a prefix. */
    bool has_passed_digits;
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
                        struct layout layout)
{
    struct word word;

    *reader =
        (struct piece_reader){.log = log, .dump = dump, .layout = layout, .glued = dump->glued};
    log_seek(log, dump->start);
    if (!log_next_part(log, &reader->part))
        return false;
    reader->words = words_of(reader->part.text, reader->part.size);
    for (struct word_reader ahead = reader->words; next_word(&ahead, &word);
         reader->words = ahead) {
        if (word.digits == reader->part.text + dump->start_offset) {
            learn_place(reader, &word);
            reader->key = key_before(reader->part.text, &word);
            if (layout.scope == KEYED_WORDS)
                return reader->key.size != 0;
            /* The words of a prefix would fill lines by chance. */
            return layout.scope != ALL_WORDS || reader->prefix_word[0] == '\0';
        }
        /* Filling may have left the rest of the marker here. */
        if ((word.size < 4 ||
             memmem(MARKER_WORDS, strlen(MARKER_WORDS), word.digits, word.size) == NULL) &&
            word.size > strlen(reader->prefix_word) && word.size < sizeof reader->prefix_word)
            *(char *)mempcpy(reader->prefix_word, word.digits, word.size) = '\0';
    }
    return false;
}

/* Before the end marker, a prefix has nothing after it, and so stands as a bare line would. */
static bool is_prefix_of_marker(const struct piece_reader *reader, const struct word *word)
{
    return reader->dump->has_end_marker && word->size == strlen(reader->prefix_word) &&
           reader->part.position.line.line == reader->dump->end.line.line &&
           reader->part.position.line.line != reader->dump->start.line.line &&
           word->before != reader->before.known[0];
}

static bool is_other_output(const struct piece_reader *reader, const struct word *word)
{
    return word->size <= reader->glued || is_prefix_of_marker(reader, word) ||
           (!reader->layout.is_literal &&
            (is_hexadecimal(word->digits, word->size) ||
             (!reader->layout.is_bold && is_long_text(word->digits, word->size)))) ||
           (word->size >= SUSPECT_DIGITS && word->size == strlen(reader->prefix_word) &&
            memcmp(word->digits, reader->prefix_word, word->size) == 0);
}

static void drop_front(struct word *word, size_t count)
{
    word->digits += count;
    word->size -= count;
}

/* A line number or a time that touches the digits gains a place, as from 999 to 1003. */
static bool has_counter_grown(const struct piece_reader *reader, const struct word *word)
{
    return reader->glued != 0 && word->size == reader->glued + 1 + RTEMS_LINE_WIDTH &&
           word->digits[0] == '1' && strspn(word->digits, "0123456789") > reader->glued;
}

/* Whether a word that ends its line also ends with the digits that other output displaced. */
static bool holds_rest_of_line(const struct piece_reader *reader, struct word *word)
{
    size_t width = reader->layout.width;

    if (width == 0 || reader->broken_start == 0)
        return false;
    /* The line only seemed whole, and the joiner must see that it was not. */
    if (reader->broken_start >= width)
        return word->digits[0] >= 'a' && !is_name_or_number(word->digits, word->size);

    size_t rest = width - reader->broken_start;

    if (!reader->layout.is_bold || word->size < rest || word->size > rest + GLUED_WORD_MAX)
        return false;
    drop_front(word, word->size - rest);
    return true;
}

/* A word that is not one is the dump's all the same if it has a line's width, or the key and looks.
 */
static bool is_keyed_piece(struct piece_reader *reader, const struct word *word)
{
    const char *line = reader->part.text;
    bool is_keyed = has_key(line, word, &reader->key);

    if (is_keyed && fills_value(word, line + reader->part.size) && !is_other_output(reader, word))
        return true;
    reader->has_passed_digits |= word->size == reader->layout.width ||
                                 (is_keyed && !is_name_or_number(word->digits, word->size));
    return false;
}

static bool is_piece(struct piece_reader *reader, struct word *word, bool *is_interrupted)
{
    size_t width = reader->layout.width;
    bool follows_whole_line = reader->follows_whole_line;
    bool is_placed = has_shape(&reader->before, word->before);

    reader->follows_whole_line = false;
    *is_interrupted = reader->layout.scope != ALL_WORDS && !has_shape(&reader->after, word->after);
    if (is_other_output(reader, word))
        return false;
    reader->glued += has_counter_grown(reader, word);
    drop_front(word, reader->glued);
    /* Output within a line can end in a word that just makes up for the digits before it. */
    if (is_placed)
        reader->broken_start = !has_shape(&reader->after, word->after) ? word->size : 0;
    else if (!reader->layout.is_bold && word->size == width && reader->broken_start > 1 &&
             reader->broken_start < width && word->digits[0] >= 'a' &&
             is_prose(word->digits, reader->broken_start))
        drop_front(word, reader->broken_start);
    if (reader->layout.scope == ALL_WORDS || reader->layout.scope == PLACED_WORDS)
        return reader->layout.scope == ALL_WORDS || (is_placed && !*is_interrupted);
    if (!is_placed && !*is_interrupted && holds_rest_of_line(reader, word))
        return true;
    if (width != 0 && word->size == width &&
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
    if (width != 0 && (word->size >= SUSPECT_DIGITS || (word->is_padded && !*is_interrupted)))
        return is_placed || !*is_interrupted;
    return is_placed && (!*is_interrupted || (reader->layout.is_bold && width != 0));
}

static bool next_dump_word(struct piece_reader *reader, struct word *word)
{
    while (!next_word(&reader->words, word)) {
        if (!log_next_part(reader->log, &reader->part) ||
            !is_before(reader->part.position, reader->dump->end))
            return false;
        reader->words = words_of(reader->part.text, reader->part.size);
        reader->follows_whole_line = false;
        reader->broken_start = 0;
    }
    return true;
}

static struct piece piece_of(const struct piece_reader *reader, const struct word *word,
                             bool is_interrupted)
{
    const struct text_lines *lines = &reader->log->lines;

    return (struct piece){word->digits,
                          word->size,
                          reader->part.position.line.line,
                          word->is_padded,
                          is_interrupted,
                          word->after == 0,
                          lines->is_unfinished &&
                              word->digits + word->size == lines->text.items + lines->text.count};
}

static bool next_piece(struct piece_reader *reader, struct piece *piece)
{
    bool is_keyed = reader->layout.scope == KEYED_WORDS;
    bool is_interrupted = false;

    for (struct word word; next_dump_word(reader, &word);) {
        if (is_keyed ? is_keyed_piece(reader, &word) : is_piece(reader, &word, &is_interrupted)) {
            *piece = piece_of(reader, &word, is_interrupted);
            return true;
        }
        reader->has_passed_digits |=
            !is_keyed && word.size >= SUSPECT_DIGITS && word.size != strlen(reader->prefix_word);
    }
    return false;
}

/* The place just after a word. */
struct bookmark {
    struct log_position part;
    size_t offset;
};

static struct bookmark bookmark_of(const struct piece_reader *reader)
{
    return (struct bookmark){reader->part.position,
                             (size_t)(reader->words.next - reader->part.text)};
}

static bool return_to(struct piece_reader *reader, struct bookmark bookmark)
{
    log_seek(reader->log, bookmark.part);
    if (!log_next_part(reader->log, &reader->part) || bookmark.offset > reader->part.size)
        return false;
    reader->words = words_of(reader->part.text, reader->part.size);
    for (struct word word; reader->words.next < reader->part.text + bookmark.offset;)
        next_word(&reader->words, &word);
    return true;
}

static void add_if_common(struct shapes *known, const uint64_t *seen, size_t count, size_t index)
{
    size_t same = 0;

    for (size_t i = 0; i < count; i++)
        same += seen[i] == seen[index];
    if (same >= COMMON_LEAST && same >= count / COMMON_SHARE)
        add_shape(known, seen[index]);
}

/* A logger that marks each read, and not each line, may have left the first line bare. */
static void learn_common_places(struct piece_reader *reader)
{
    struct piece_reader ahead = *reader;
    struct bookmark start = bookmark_of(reader);
    uint64_t before[SURVEYED_PLACES];
    uint64_t after[SURVEYED_PLACES];
    size_t count = 0;

    for (struct word word; count < SURVEYED_PLACES && next_dump_word(&ahead, &word);) {
        if (word.size >= SUSPECT_DIGITS && !is_other_output(reader, &word)) {
            before[count] = word.before;
            after[count++] = word.after;
        }
    }
    for (size_t i = 0; i < count; i++) {
        add_if_common(&reader->before, before, count, i);
        add_if_common(&reader->after, after, count, i);
    }
    return_to(reader, start);
}

/*
 * The last line has no width to be known by, so it is missed where it stands in an odd place. This
 * looks at every word after the digits that were taken. zlib proves it; plain digits must be the
 * last that look like items.
 */
static bool find_last_line(struct piece_reader *reader, struct bookmark from,
                           struct line_joiner *joiner)
{
    struct payload *payload = joiner->payload;
    struct bookmark before = from;
    bool is_found = false;
    struct word word;

    if (payload_is_over(payload) || !return_to(reader, from))
        return false;
    for (size_t tried = 0; tried < LAST_WORDS_TRIED && !(is_found && payload->is_compressed) &&
                           next_dump_word(reader, &word);
         tried++) {
        if (payload->is_compressed || has_zero_bytes(word.digits, word.size) ||
            (word.is_padded && word.after == 0 && !is_found)) {
            is_found = payload_would_end(payload, word.digits, word.size);
            from = before;
        }
        before = bookmark_of(reader);
    }
    if (!is_found || !return_to(reader, from) || !next_dump_word(reader, &word))
        return false;
    joiner_end_with(joiner, piece_of(reader, &word, false));
    return true;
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

    if (!open_pieces(&reader, log, dump, (struct layout){0}))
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
    bool is_open = open_pieces(&reader, log, dump, layout);
    struct bookmark taken = bookmark_of(&reader);

    if (is_open && layout.scope == COMMON_WORDS)
        learn_common_places(&reader);
    joiner->layout = layout;
    joiner->payload = payload;
    for (bool more = is_open; more && !payload_is_over(payload) && next_piece(&reader, &piece);) {
        uint64_t digits = payload->digits;

        joiner_add(joiner, piece);
        if ((payload->digits != digits && joiner->count == 0) || joiner->held.size != 0)
            taken = bookmark_of(&reader);
        /* With no marker to end it, the rest of the log may hold other Base64. */
        more = dump->has_end_marker || !piece.is_padded || layout.width != 0 ||
               !payload_would_end(payload, "", 0);
    }
    if (is_open && !joiner_find_end(joiner, dump->has_end_marker) &&
        !((dump->has_end_marker || payload->is_compressed) && layout.scope != KEYED_WORDS &&
          find_last_line(&reader, taken, joiner)))
        joiner_guess_end(joiner, dump->has_end_marker);
    free(joiner);
    payload->has_left_out |= reader.has_passed_digits;
    payload->has_odd_stray |= reader.has_passed_digits && layout.scope == KEYED_WORDS;
    return payload_would_end(payload, "", 0);
}
